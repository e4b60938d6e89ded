// The area of each triangle of an indexed mesh.
kernel void triangle_areas(global float *areas, global const float *vertices,
                           global const int *faces, int numFaces)
{
    int face = get_global_id(0);
    if (face < numFaces)
    {
        float3 a = vload3(faces[3 * face + 0], vertices);
        float3 b = vload3(faces[3 * face + 1], vertices);
        float3 c = vload3(faces[3 * face + 2], vertices);
        areas[face] = 0.5f * length(cross(b - a, c - a));
    }
}
