"""The half of `atropos_segment` that runs in ANTs' interpreter: ``script JOB.npz ANSWER.npz``."""

import sys
import time

import ants
import numpy as np

job = np.load(sys.argv[1])
image, mask = (
    ants.from_numpy(job[name].astype(np.float32), spacing=job["spacing"].tolist())
    for name in ("image", "mask")
)
radius = "x".join("1" * image.dimension)
seconds = []
for _ in range(job["repeats"]):
    start = time.perf_counter()
    result = ants.atropos(image, mask, i=f"Kmeans[{job['classes']}]", m=f"[0.2,{radius}]")
    seconds.append(time.perf_counter() - start)
np.savez(
    sys.argv[2],
    labels=result["segmentation"].numpy(),
    probabilities=np.stack([each.numpy() for each in result["probabilityimages"]], axis=-1),
    seconds=min(seconds),
)
