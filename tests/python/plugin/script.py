"""Uses the package without pytest."""

from driver_kernels import fill, store_equal_values

import devsan

with devsan.expect("out-of-bounds"):
    fill(9)
print(devsan.findings())
fill(9)
store_equal_values()
print([finding.kind for finding in devsan.findings()], flush=True)
