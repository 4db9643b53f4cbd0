/* Barriers in shared memory, and the copy engine (TMA) that completes them from sm_90 on. */
#pragma once

#include "gpu/products/instructions.cu"

struct alignas (64) TensorMap {
  char opaque[128];
};

/* As kernel.c passes them: b has one for each product. */
struct TensorMaps {
  TensorMap a, b[2];
};

/* 64 lines of 128 bytes. */
constexpr int SLAB = 64 * 128;

/* What the L2 cache does with the lines that a load brings in. */
constexpr unsigned long long EVICT_NORMAL = 0x1000000000000000, EVICT_FIRST = 0x12f0000000000000;

DEVICE void
barrier_init (unsigned barrier, int count)
{
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(count));
}

/* Makes the initialised barriers visible to the copy engine and the cluster. */
DEVICE void
barrier_publish ()
{
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
#endif
}

DEVICE void
barrier_wait (unsigned barrier, int parity)
{
#if __CUDA_ARCH__ >= 900
#define BARRIER_POLL "try_wait"
#else
#define BARRIER_POLL "test_wait"
#endif
  asm volatile("{ .reg .pred done; again: mbarrier." BARRIER_POLL
               ".parity.shared.b64 done, [%0], %1;"
               "@!done bra again; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

DEVICE void
barrier_arrive (unsigned barrier)
{
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, and makes the phase wait for @bytes from the copy engine too. */
DEVICE void
barrier_expect (unsigned barrier, int bytes)
{
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/* Arrives when this thread's copy_asyncs so far have landed. */
DEVICE void
barrier_arrive_after_copies (unsigned barrier)
{
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

DEVICE void
cluster_sync ()
{
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

DEVICE void
prefetch_map (const TensorMap &map)
{
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/* Where a box starts: within a line, which line, and which matrix. */
struct Corner {
  int x, y, batch;
};

DEVICE void
load_box (const TensorMap &map, Corner at, unsigned to, unsigned barrier, unsigned long long policy)
{
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".L2::cache_hint [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
               "l"(&map), "r"(barrier), "r"(at.x), "r"(at.y), "r"(at.batch), "l"(policy)
               : "memory");
}

DEVICE void
multicast_box (const TensorMap &map, Corner at, unsigned to, unsigned barrier)
{
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(to),
               "l"(&map), "r"(barrier), "r"(at.x), "r"(at.y), "r"(at.batch), "h"((short)3)
               : "memory");
}

/* Into the L2 cache, which is coherent: the kernel before may still be writing the box. */
DEVICE void
prefetch_box (const TensorMap &map, Corner at, unsigned long long policy)
{
  asm volatile(
    "cp.async.bulk.prefetch.tensor.3d.L2.global.L2::cache_hint [%0, {%1, %2, %3}], %4;" ::"l"(&map),
    "r"(at.x), "r"(at.y), "r"(at.batch), "l"(policy)
    : "memory");
}

/* Tells wgmma of 32 bytes of terms, the @part-th of 128, in the slabs from @address on. */
template <bool ALONG_K>
DEVICE unsigned long long
describe (unsigned address, int part)
{
  constexpr unsigned long long SWIZZLE_128 = 1ull << 62, EIGHT_LINES = 1024ull / 16 << 32;
  constexpr unsigned NEXT_SLAB = SLAB / 16 << 16;
  return SWIZZLE_128 | EIGHT_LINES
         | ((address & 0x3ffff) / 16 + NEXT_SLAB + part * (ALONG_K ? 32 : 16 * 128) / 16);
}
