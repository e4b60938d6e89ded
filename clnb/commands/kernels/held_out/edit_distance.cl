// The Levenshtein distance from each word of a list to one query.
#define LENGTH 8

__kernel void edit_distance(__global int *distances, __global const char *words,
                            __constant char *query, int num_words)
{
    int w = get_global_id(0);
    if (w >= num_words)
        return;

    int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; j++)
        row[j] = j;

    for (int i = 1; i <= LENGTH; i++) {
        char letter = words[w * LENGTH + i - 1];
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= LENGTH; j++) {
            int replaced = diagonal + (letter != query[j - 1]);
            diagonal = row[j];
            row[j] = min(replaced, min(row[j], row[j - 1]) + 1);
        }
    }
    distances[w] = row[LENGTH];
}
