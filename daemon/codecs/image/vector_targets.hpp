#pragma once

// Include this before any of Highway's headers. Scalable vectors are left out, since the kernels need to know
// their number of lanes. So is SSE4, which adds little to SSSE3 but compile time.
//
// A file whose loops gain from 512 bits defines STOKER_WIDE_VECTORS first. It then uses AVX-512 from Ice Lake
// and Zen 4 on. Earlier CPUs lower their clock for those instructions.
#ifdef STOKER_WIDE_VECTORS
#define HWY_WANT_AVX3_DL
#define STOKER_UNUSED_X86_TARGETS (HWY_SSE4 | HWY_AVX3 | (HWY_AVX3_DL - 1))
#else
#define STOKER_UNUSED_X86_TARGETS (HWY_SSE4 | HWY_AVX3 | (HWY_AVX3 - 1))
#endif

#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (STOKER_UNUSED_X86_TARGETS | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#endif
