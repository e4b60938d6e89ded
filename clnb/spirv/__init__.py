"""From lowered IR to SPIR-V words, and from words to text or reflection. It decides nothing."""
