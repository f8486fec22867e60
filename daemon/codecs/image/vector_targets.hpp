#pragma once

// Include this before any of Highway's headers. The kernels work on one or two 128-bit blocks, so wider and
// scalable vectors would gain nothing.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_AVX3 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#endif
