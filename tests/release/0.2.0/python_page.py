"""The program of the Python page of release 0.2.0. It is frozen."""

import numpy as np

import restride

pixels = np.zeros((1080, 1920, 3), np.uint8)
planes = np.empty((3, 1080, 1920), np.float32)
restride.copy(pixels.transpose(2, 0, 1), planes, scale=1 / 255)
patches = restride.rearrange(planes, "c (h p) (w q) -> (h w) (p q c)", p=12, q=12)
print(restride.explain(pixels.transpose(2, 0, 1), planes))
