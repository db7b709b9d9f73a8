"""``python -m mrfield``."""

from mrfield.cli import main

if __name__ == "__main__":
    main()
