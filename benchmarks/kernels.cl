// The kernels of kernels.cu in OpenCL 1.2, which has no shuffles and so no scan.
// The host defines kBins, kBlock and kTile.

kernel void saxpy(global const float* x, global const float* unused, global float* y, int n) {
  const int i = get_global_id(0);
  if (i < n) y[i] = 2.0f * x[i] + y[i];
}

kernel void stencil(global const float* in, global const float* unused, global float* out, int n) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  const int i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
    out[i] = in[i];
  } else {
    out[i] = 4.0f * in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
  }
}

kernel void reduction(global const float* in, global const float* unused, global float* sums,
                      int n) {
  local float partial[kBlock];
  const int me = get_local_id(0);
  const int i = get_global_id(0);
  partial[me] = i < n ? in[i] : 0.0f;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = kBlock / 2; step > 0; step /= 2) {
    if (me < step) partial[me] += partial[me + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (me == 0) sums[get_group_id(0)] = partial[0];
}

kernel void matmul(global const float* a, global const float* b, global float* c, int n) {
  local float left[kTile][kTile];
  local float right[kTile][kTile];
  const int x = get_local_id(0);
  const int y = get_local_id(1);
  const int row = get_global_id(1);
  const int column = get_global_id(0);
  float sum = 0.0f;
  for (int tile = 0; tile < n; tile += kTile) {
    left[y][x] = a[row * n + tile + x];
    right[y][x] = b[(tile + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < kTile; ++k) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void histogram(global const uint* keys, global const uint* unused, global uint* bins,
                      int n) {
  local uint counts[kBins];
  const int me = get_local_id(0);
  counts[me] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
    atomic_add(&counts[keys[i] % kBins], 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&bins[me], counts[me]);
}

kernel void gather(global const float* in, global const uint* indices, global float* out, int n) {
  const int i = get_global_id(0);
  if (i < n) out[i] = in[indices[i]];
}

kernel void lock(global const uint* keys, global const uint* unused, global volatile uint* bins,
                 int n) {
  const int i = get_global_id(0);
  if (i % 32 != 0) return;
  const uint key = keys[i];
  global volatile uint* held = &bins[kBins + key % kBins];
  while (atomic_cmpxchg(held, 0, 1) != 0) {
  }
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  bins[key % kBins] += key;
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  atomic_xchg(held, 0);
}
