// What the test kernels need in place of HIP's headers.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef _Float16 f16;

#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define BITS(type, value) __builtin_bit_cast(type, value)

#ifdef __AMDGCN__
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define SHARED                                                                 \
  static __attribute__((address_space(3), loader_uninitialized, aligned(16)))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()

static inline void barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#ifdef __GFX9__
#define WAVE 64
#define BUFFER(base, bytes)                                                    \
  __builtin_amdgcn_make_buffer_rsrc((void *)(base), 0, bytes, 0x27000)
#else
#define WAVE 32
#define BUFFER(base, bytes)                                                    \
  __builtin_amdgcn_make_buffer_rsrc((void *)(base), 0, bytes, 0x31027000)
#endif
#endif
