"""What the notebook tests share: sample kernels, and readers for what the displays make."""

import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
from PIL import Image

SAXPY = """kernel void saxpy(float a, global float* y, global const float* x) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
"""

MANDELBROT = """kernel void mandelbrot(write_only image2d_t out, float zoom, int steps) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 c = (convert_float2(at) / (float)get_global_size(1) - (float2)(1.0f, 0.5f)) * zoom;
    float2 z = 0;
    int n = 0;
    for (; n < steps && dot(z, z) < 4; n++)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    float t = n == steps ? 0 : (float)(n + 1) / steps;
    write_imagef(out, at, (float4)(t, t * t, sqrt(t), 1));
}
"""


def pictures(html):
    """The pixels of each PNG in a page."""
    texts = re.findall(r"data:image/png;base64,([\w+/=]+)", html)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(text)))) for text in texts]


class Page(HTMLParser):
    """The tags and the words of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self._texts.append(text)


# One of each kind of argument, in an order that remapping changes.
BLEND = """typedef float3 colour;
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant float weights[3] = {0.25f, 0.5f, 0.25f};

kernel void blend(uchar mode, global float4* out, colour tint, read_only image2d_t photo,
                  short width, local float* row, global int* spare) {
    int x = get_global_id(0), y = get_global_id(1);
    float4 texel = read_imagef(photo, nearest, (int2)(x, y));
    row[get_local_id(0)] = texel.x * weights[mode];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[y * width + x] = (float4)(tint * row[0], 1);
}
"""

TRANSPOSE = """kernel void transpose(global float* out, global const float* in, int n) {
    local float tile[16][16];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * n + top + x] = tile[x][y];
}
"""
