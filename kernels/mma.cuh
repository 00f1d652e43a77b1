// c += a b for a 16 x 16 matrix a and a 16 x 8 matrix b of float16, held across a warp. All 32
// lanes must call it together. With g = lane / 4 and t = lane % 4, the PTX ISA gives a lane:
//
//   a[0] row g, k = 2t, 2t + 1      a[1] row g + 8, the same k      b[0] column g, the same k
//   a[2] row g, k = 2t + 8, 2t + 9  a[3] row g + 8, the same k      b[1] column g, the same k
//   c[0], c[1] row g, columns 2t, 2t + 1          c[2], c[3] row g + 8, the same columns
__device__ __forceinline__ void mma(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
    // Turing multiplies 8 values of k at a time, laid out as each half of the above.
#pragma unroll
    for (int half = 0; half < 2; ++half)
        asm volatile(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
            " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
#endif
}

// The same for a 16 x 32 and a 32 x 8 matrix of bytes, with exact sums. A word holds four values of
// k where it held two.
__device__ __forceinline__ void mma(int (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#elif __CUDA_ARCH__ >= 750
    // Turing multiplies 8 rows by 16 values of k at a time, which is one word of a.
#pragma unroll
    for (int word = 0; word < 4; ++word)
        asm volatile(
            "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(c[word % 2 * 2]), "+r"(c[word % 2 * 2 + 1])
            : "r"(a[word]), "r"(b[word / 2]));
#endif
}
