// Draws an RGBA image over an opaque one.
uchar blend(uchar over, uchar under, uchar alpha) {
    return (over * alpha + under * (255 - alpha) + 127) / 255;
}

kernel void alpha_blend(global uchar4 *out, global const uchar4 *front, global const uchar4 *back) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    uchar4 f = front[i];
    uchar4 b = back[i];
    out[i] = (uchar4)(blend(f.x, b.x, f.w), blend(f.y, b.y, f.w), blend(f.z, b.z, f.w), 255);
}
