"""Which instruction sets this processor and its operating system can run."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define HAS_AVX2 __builtin_cpu_supports("avx2")
    #define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") \
        && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    #elif defined(_M_X64)
    #include <isa_availability.h>
    extern int __isa_available;
    #define HAS_AVX2 (__isa_available >= __ISA_AVAILABLE_AVX2)
    #define HAS_AVX512 (__isa_available >= __ISA_AVAILABLE_AVX512)
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    const bint HAS_AVX2
    const bint HAS_AVX512


def detect_instruction_sets():
    return {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
