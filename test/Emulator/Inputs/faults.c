// Kernels with a fault that their last argument switches on.

#ifdef __GFX12__
#define WAIT_VECTOR(n) "s_wait_loadcnt " #n "\n"
#define WAIT_LDS(n) "s_wait_dscnt " #n "\n"
#define WAIT_SCALAR(n) "s_wait_kmcnt " #n "\n"
#define BARRIER "s_barrier_signal -1\n s_barrier_wait -1\n"
#else
#define WAIT_VECTOR(n) "s_waitcnt vmcnt(" #n ")\n"
#define WAIT_LDS(n) "s_waitcnt lgkmcnt(" #n ")\n"
#define WAIT_SCALAR WAIT_LDS
#define BARRIER "s_barrier\n"
#endif

// Runs `before`, one of two waits, and `after`.
#define PLANT(name, before, enough, tooLittle, after)                          \
  KERNEL name(GLOBAL u32 *data, u32 wrong) {                                   \
    if (wrong)                                                                 \
      __asm__ volatile(before tooLittle after ::"v"(4 * THREAD), "s"(data)     \
                       : "v20", "v21", "v22", "s20", "s21", "s22");            \
    else                                                                       \
      __asm__ volatile(before enough after ::"v"(4 * THREAD), "s"(data)        \
                       : "v20", "v21", "v22", "s20", "s21", "s22");            \
  }

PLANT(earlyVector,
      "global_load_dword v20, %0, %1\n global_load_dword v21, %0, %1\n",
      WAIT_VECTOR(1), WAIT_VECTOR(2), "v_mov_b32 v22, v20\n" WAIT_VECTOR(0))
PLANT(earlyOverwrite, "global_load_dword v20, %0, %1\n", WAIT_VECTOR(0),
      WAIT_LDS(0), "v_mov_b32 v20, 0")
PLANT(earlyLds,
      "ds_write_b32 %0, %0\n ds_read_b32 v20, %0\n ds_read_b32 v21, %0\n",
      WAIT_LDS(1), WAIT_LDS(2), "v_mov_b32 v22, v20\n" WAIT_LDS(0))
// Scalar loads return in any order.
PLANT(earlyScalar, "s_load_dword s20, %1, 0\n s_load_dword s21, %1, 4\n",
      WAIT_SCALAR(0), WAIT_SCALAR(1), "s_mov_b32 s22, s20")
// A store takes a place in the loads' counter before gfx10 only.
PLANT(pastStore,
      "global_load_dword v20, %0, %1\n global_store_dword %0, %0, %1\n",
      WAIT_VECTOR(0), WAIT_VECTOR(1), "v_mov_b32 v22, v20")
PLANT(barrierWithoutWait, "ds_write_b32 %0, %0\n v_xor_b32 v21, 256, %0\n",
      WAIT_LDS(0), "", BARRIER "ds_read_b32 v20, v21\n" WAIT_LDS(0))
PLANT(unknown, "", "", "v_lerp_u8 v20, v20, v20, v20\n", "")
PLANT(undecodable, "", "", ".long 0xffffffff\n", "")
#ifdef __gfx950__
PLANT(earlyDirect,
      "s_mov_b32 m0, 0\n s_nop 0\n global_load_lds_dwordx4 %0, %1\n",
      WAIT_VECTOR(0), WAIT_LDS(0), "ds_read_b32 v20, %0\n" WAIT_LDS(0))
#endif

KERNEL readsOutside(GLOBAL u32 *data, u32 wrong) {
  data[THREAD] = data[THREAD + 108 * wrong];
}

KERNEL writesOutside(GLOBAL u32 *data, u32 wrong) {
  data[(i32)(THREAD - wrong)] = 1;
}

KERNEL bufferOutside(GLOBAL u32 *data, u32 wrong) {
  __builtin_amdgcn_raw_buffer_store_b32(1, BUFFER(data, 512 + 4 * wrong),
                                        32 * THREAD, 0, 0);
}

KERNEL disputedOffset(GLOBAL u32 *data, u32 wrong) {
  data[THREAD] = __builtin_amdgcn_raw_buffer_load_b32(BUFFER(data, 16),
                                                      4 * THREAD, 4 * wrong, 0);
}

SHARED volatile u32 shared[128];

KERNEL readAfterWrite(GLOBAL u32 *data, u32 wrong) {
  shared[THREAD] = 0;
  barrier();
  shared[THREAD] = THREAD + 1;
  if (!wrong)
    barrier();
  data[THREAD] = shared[THREAD == 69 ? 0 : THREAD];
}

KERNEL writeAfterRead(GLOBAL u32 *data, u32 wrong) {
  shared[THREAD] = 0;
  barrier();
  data[THREAD] = shared[THREAD == 0 ? 69 : THREAD];
  if (!wrong)
    barrier();
  shared[THREAD] = 1;
}

KERNEL writeAfterWrite(GLOBAL u32 *data, u32 wrong) {
  shared[THREAD == 69 && wrong ? 0 : THREAD] = THREAD;
}

KERNEL neverWritten(GLOBAL u32 *data, u32 wrong) {
  if (THREAD != 3 || !wrong)
    shared[THREAD] = 1;
  barrier();
  data[THREAD] = shared[THREAD];
}

KERNEL outsideLds(GLOBAL u32 *data, u32 wrong) {
  shared[THREAD + 1000 * wrong] = 1;
}

KERNEL outsideScratch(GLOBAL u32 *data, u32 wrong) {
  volatile u32 own[4];
  own[THREAD == 7 ? 1000 * wrong : 0] = 1;
}

#ifdef __GFX11__
KERNEL unequalHalves(GLOBAL u32 *data, u32 wrong) {
  VECTOR(f16, 16) a = (f16)(THREAD == 18 && wrong);
  VECTOR(float, 8) zero = 0;
  data[THREAD] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, a, zero)[0];
}
#endif

KERNEL hangs(volatile GLOBAL u32 *data, u32 wrong) {
  while (data[0] < wrong)
    ;
}
