// Vectors are taken apart, but for their loads and stores. The library's functions stay calls.
kernel void shade(global float4* pixels, float3 tint) {
    int i = get_global_id(0);
    pixels[i].xyz = clamp(pixels[i].zyx * tint, 0.0f, 1.0f);
    pixels[i].w = round(pixels[i].w);
}
