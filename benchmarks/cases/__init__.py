"""The cases. Every module here is imported, so a new file is all that a new case takes.

    @case
    def two_means(bench: Bench) -> None:
        '''One line that says what is measured.'''
        image, truth = noisy_blobs((512, 512), classes=2, grain=16, noise=1)
        result, seconds = timed(lambda: mrfield.segment(image, classes=2))
        bench.figure("mrfield error", error(result.labels, truth), "%", at_most=0.011)
        with bench.optional("nipy"):
            peer, peer_seconds = timed(lambda: nipy_segment(image, 2, 0.5, 26, 100))
            bench.figure("speed against nipy", peer_seconds / seconds, "x", at_least=20)

Import a peer's package inside the function that calls it, so that its absence only skips a row.
"""
