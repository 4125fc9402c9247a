s/device=.* origin/device="x'); DROP TABLE records; -- \\"é" origin/
