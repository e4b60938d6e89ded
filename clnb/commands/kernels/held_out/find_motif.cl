// Marks each place in a DNA sequence where a motif starts, allowing a few mismatches.
__kernel void find_motif(__global int* found, __global char* dna, __global char* motif,
                         int dna_len, int motif_len, int allowed) {
  int pos = get_global_id(0);
  if (pos > dna_len - motif_len) {
    found[pos] = 0;
    return;
  }
  int mismatches = 0;
  for (int i = 0; i < motif_len; i++) {
    if (dna[pos + i] != motif[i]) {
      mismatches++;
      if (mismatches > allowed) break;
    }
  }
  found[pos] = mismatches <= allowed;
}
