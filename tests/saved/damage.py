"""Seeded damage for each of the readers. For a longer run: python damage.py READER FIRST LAST"""

import io
import json
import random
import re
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import llvmlite.binding

import clnb
from clnb.errors import InternalError
from clnb.interface.descriptor_map import DescriptorMap

SOURCE = """
constant sampler_t nearest = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
constant short table[3] = {1, 2, 3};
kernel void k(global float4* out, local int* counts, read_only image2d_t picture, int n, float a) {
    int i = get_global_id(0);
    atomic_add(counts + n, table[i % 3]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < n; j++) out[i] += read_imagef(picture, nearest, (int2)(j, i)) * fabs(a);
    if (counts[1]) printf("%d", n);
}
"""


@cache
def program():
    return clnb.compile(SOURCE, "-module-constants-in-storage-buffer -global-offset")


def flipped(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 2)):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.1 else data)


def reworded(text, rng, pattern=r"[%@!]?[\w.]+"):
    """Put one word in another's place, once or everywhere, so that the text often still parses."""
    words = list(re.finditer(pattern, text))
    old = rng.choice(words)
    alike = [w[0] for w in words if w[0][0] == old[0][0] or w[0].isdigit() & old[0].isdigit()]
    new = rng.choice(alike)
    if rng.random() < 0.5:
        return re.sub(rf"(?<![\w.]){re.escape(old[0])}\b", new, text)
    return text[: old.start()] + new + text[old.end() :]


def use(loaded):
    return (
        loaded.descriptor_map.to_csv(),
        loaded.disassembly,
        list(map(repr, loaded.kernels.values())),
    )


def plain_ir():
    lines = program().llvm_ir.splitlines()
    kept = (line for line in lines if not re.match(r"\s*(!|#dbg|attributes|;|target)", line))
    return re.sub(r",? ![\w.]+ !\d+| #\d+", "", "\n".join(kept))


def read_ir(rng, folder):
    use(clnb.compile(reworded(plain_ir(), rng), language="llvm"))


def read_bitcode(rng, folder):
    whole = llvmlite.binding.parse_assembly(plain_ir()).as_bitcode()
    (folder / "k.bc").write_bytes(flipped(whole, rng))
    use(clnb.compile(folder / "k.bc"))


def read_spirv(rng, folder):
    (folder / "k.spv").write_bytes(flipped(program().spirv, rng))
    use(clnb.load(folder / "k.spv"))


def read_archive(rng, folder):
    file = folder / "k.clnb"
    program().save(file)
    if rng.random() < 0.4:
        file.write_bytes(flipped(file.read_bytes(), rng))
    else:  # with checksums that fit, as after an edit
        with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(["format.json", "interface.json", "build.json", "module.spv"])
        if name == "module.spv":
            members[name] = flipped(members[name], rng)
        else:
            members[name] = reworded(json.dumps(json.loads(members[name])), rng)
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    use(clnb.load(file))


def read_map(rng, folder):
    text = program().descriptor_map.to_csv()
    text = flipped(reworded(text, rng).encode(), rng).decode(errors="replace")
    DescriptorMap.from_csv(text).to_csv()


def is_refused(reader, seed, folder):
    try:
        globals()[f"read_{reader}"](random.Random(seed), folder)
    except InternalError:
        raise
    except clnb.ClnbError:
        return True
    return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(sys.argv[2]), int(sys.argv[3])):
            try:
                is_refused(sys.argv[1], seed, Path(folder))
            except Exception as error:
                print(seed, repr(error)[:200], flush=True)
