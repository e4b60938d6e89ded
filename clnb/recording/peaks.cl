// The host passes zeros, so nothing is ever stored. The compiler cannot know that.

kernel void read_memory(global const float4* x, global float* never) {
  float4 v = x[get_global_id(0)];
  if (v.x + v.y + v.z + v.w != 0) *never = 1;
}

// Eight chains that do not wait for each other keep the multipliers busy.
#define STEP p = mad(p, scale, shift); q = mad(q, scale, shift);
#define TIMES_4(code) code code code code

// 1,024 operations for each work-item.
kernel void multiply_add(global float* never, float scale, float shift) {
  float4 p = (float)(uint)get_global_id(0) + (float4)(0, 1, 2, 3), q = p + 4;
  TIMES_4(TIMES_4(TIMES_4(STEP)))
  p += q;
  if (p.x + p.y + p.z + p.w != 0) *never = 1;
}
