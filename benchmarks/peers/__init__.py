"""Other programs, run as their users would. Each imports its package only when called."""
