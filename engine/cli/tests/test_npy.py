"""`layout-planner copy` beside `numpy.load`. The command must be on the PATH."""

import os
import random
import resource
import signal
import subprocess
import time
import warnings

import ml_dtypes
import numpy as np
import pytest

COPY = ["layout-planner", "copy", "--device", "host"]
# Other packages register types of their own.
NAMES = [name for name, kind in np.sctypeDict.items() if kind.__module__ == "numpy"]


def copy(folder, *flags, **options):
    command = [*COPY, folder / "in.npy", folder / "out.npy", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=20, **options)
    assert "panicked" not in done.stderr
    return done


def load(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.load(path)


def save(path, header, data=bytes(range(256)) * 400):
    try:
        text, start, width = header.encode("latin1"), b"\x93NUMPY\x02\x00", 4
    except UnicodeEncodeError:
        text, start, width = header.encode(), b"\x93NUMPY\x03\x00", 4
    path.write_bytes(start + (len(text) + 1).to_bytes(width, "little") + text + b"\n" + data)


def header_of(descr, shape="(2, 3)"):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"


class Headers:
    """Draws headers in all of Python's and NumPy's spellings, and some near misses."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, choices):
        return self.random.choice(choices.split("~") if isinstance(choices, str) else choices)

    def several(self, make, most=3):
        return [make() for _ in range(self.random.randint(0, most))]

    def string(self, text):
        halves = f"{text[:1]!r} {text[1:]!r}"
        spelled = "'''" + "".join(f"\\U{ord(symbol):08x}" for symbol in text) + "'''"
        return self.pick([repr(text), repr(text), ascii(text), f"u{text!r}", halves, spelled])

    def bracketed(self, brackets, items):
        gaps = "~~ ~\n~\r\n\t~ # a, b]\n"
        inside = ",".join(f"{self.pick(gaps)}{item}{self.pick(gaps)}" for item in items)
        comma = "" if not items else "," if len(items) == 1 else self.pick("~,")
        return brackets[0] + inside + comma + brackets[1]

    def extent(self):
        return self.pick("0~1~1~2~2~3~2L~0x3~+2")

    def shape(self):
        return self.bracketed("()", self.several(self.extent))

    def code(self):
        sized = self.pick("b~i~u~f~c~S~a~U~V~m~M~d") + self.pick("0~1~2~3~4~8~16~32")
        time = self.pick("M8~m8~M~datetime64") + self.pick("~[ns]~[2D]~[μs]~[x]~[]")
        letter = self.pick([*"?abcdefghilmnpqzBDFGHILMNOPQSUV"])
        code = self.pick([sized, time, letter, letter, self.pick(NAMES)])
        return self.pick("~~~<~>~|~=") + self.pick("~~~~~~~~~~1~3~(2,)~(2, 3)~()") + code

    def label(self):
        name = self.string("".join(self.several(lambda: self.pick([*"ab'\"\\\0\nяé\ud800"]), 2)))
        title = self.pick("None~7~1.5~b'a'~'a'~'t'")
        return self.pick([name, name, f"({title}, {name})"])

    def field(self, depth):
        shape = self.pick([[], [], [self.shape()], [self.extent()]])
        return self.bracketed(self.pick("()~()~[]"), [self.label(), self.descr(depth), *shape])

    def descr(self, depth=2):
        match self.random.randrange(8) if depth else 7:
            case 0 | 1 | 2:
                return self.bracketed("[]", self.several(lambda: self.field(depth - 1)))
            case 3:
                return f"({self.descr(depth - 1)}, {self.pick([self.shape(), self.extent()])})"
            case 4:
                return self.string(f"{self.code()}, {self.code()}")
        return self.string(self.code())

    def header(self):
        order = self.pick("True~False~(True)")
        entries = [("descr", self.descr()), ("fortran_order", order), ("shape", self.shape())]
        entries += self.pick([[], [], [("descr", "'<u2'")], [("shape", "(1,)")]])
        self.random.shuffle(entries)
        return self.bracketed("{}", [f"{self.string(key)}: {value}" for key, value in entries])


def test_it_takes_what_numpy_loads_and_writes_nothing_else(tmp_path):
    descrs = ["'<i3'", "'?'", "'<f'", "'B'", "'float32'", "[('a','<f4',3)]", "[('a\\x00', 'B')]"]
    descrs += [[("a", "B")] * 2, [(f"температура{k}", "<f4") for k in range(130)]]
    draw = Headers(int(os.environ.get("RESTRIDE_SEED", 1)))
    drawn = [draw.header() for _ in range(int(os.environ.get("RESTRIDE_CASES", 1500)))]
    loaded = [agrees_with_numpy(tmp_path, header) for header in [*map(header_of, descrs), *drawn]]
    assert 0.3 < np.mean(loaded) < 0.9


def is_accident(array, message):
    """NumPy lets objects pass as padding, and gives bytes to an empty subarray that is repeated."""

    def parts(dtype):
        inner = [field[0] for field in (dtype.base.fields or {}).values()]
        return [dtype, *(part for field in inner for part in parts(field))]

    # The shape of a subarray that is not a field is lost in an array without elements.
    may_be_empty = "its dtype ((" in message and array.size == 0
    has_empty_field = any(0 in part.shape for part in parts(array.dtype))
    return "Python objects" in message or may_be_empty or has_empty_field


def agrees_with_numpy(tmp_path, header):
    """Gives whether NumPy loads it."""
    save(tmp_path / "in.npy", header)
    done = copy(tmp_path)
    try:
        wanted = load(tmp_path / "in.npy")
    except (ValueError, TypeError, SyntaxError):
        if done.returncode == 0:
            assert load(tmp_path / "out.npy") is not None, header
        return False
    if done.returncode != 0 and is_accident(wanted, done.stderr):
        return True
    assert done.returncode == 0, (header, done.stderr)
    got = load(tmp_path / "out.npy")
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), header
    as_bytes = f"V{wanted.itemsize}"
    assert wanted.nbytes == 0 or got.view(as_bytes).tobytes() == wanted.view(as_bytes).tobytes()
    return True


@pytest.mark.parametrize("code", ["?", "b1", "b", "B", ">h", "=l", "|i4", ">e", "single", "float"])
def test_numbers_convert_under_any_name(tmp_path, code):
    data = np.array([0, 1, 2, 100, 7, 0], code if "?" not in code and code != "b1" else "u1")
    save(tmp_path / "in.npy", header_of(repr(code)), data.tobytes())
    assert copy(tmp_path, "--dtype", "f32").returncode == 0
    is_bool = np.dtype(code) == bool
    assert load(tmp_path / "out.npy").ravel().tolist() == (data != 0 if is_bool else data).tolist()


def test_deep_headers_take_no_longer_than_flat_ones(tmp_path):
    descr = [(f"f{k}", "u1") for k in range(1000)]
    for _ in range(6):
        descr = [("inner", descr)]
    save(tmp_path / "in.npy", header_of(descr))
    assert copy(tmp_path).returncode == 0
    save(tmp_path / "in.npy", "{" * 15)
    assert "ends too soon" in copy(tmp_path).stderr


@pytest.mark.parametrize("index", ["[0,2]", "[(0,2)]", f"{-(10**30)}:{10**30}", f"::{-(10**20)}"])
def test_an_index_means_what_it_does_in_numpy(tmp_path, index):
    np.save(tmp_path / "in.npy", array := np.arange(9).reshape(3, 3))
    assert copy(tmp_path, "--slice", index).returncode == 0
    wanted = eval(f"array{index}" if index[0] == "[" else f"array[{index}]", {"array": array})
    assert np.array_equal(load(tmp_path / "out.npy"), wanted)


@pytest.mark.parametrize("index", ["[[0,2]]", "([0,2])", " [ [0] ]", ":,[0]", "[0][1]"])
def test_a_list_of_indices_is_refused(tmp_path, index):
    np.save(tmp_path / "in.npy", np.eye(3))
    assert "list of indices" in copy(tmp_path, "--slice", index).stderr


def test_a_read_only_output_and_a_dangling_link_are_refused(tmp_path):
    np.save(tmp_path / "in.npy", np.eye(3))
    output, target = tmp_path / "out.npy", tmp_path / "target"
    output.symlink_to(target)
    assert "does not exist" in copy(tmp_path).stderr
    target.write_text("precious")
    target.chmod(0o444)
    assert "read-only" in copy(tmp_path).stderr
    assert target.read_text() == "precious"
    target.chmod(0o640)
    assert copy(tmp_path).returncode == 0
    assert output.is_symlink()
    assert (load(target).trace(), target.stat().st_mode & 0o777) == (3, 0o640)


def interrupt_a_write(folder, number, action):
    """Gives the exit status of a copy that gets the signal while its temporary file exists."""
    np.save(folder / "in.npy", np.zeros(1 << 27, "u1"))
    command = [*COPY, folder / "in.npy", folder / "out.npy"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, action)) as process:
        while not any(folder.glob(".*")):
            assert process.poll() is None
            time.sleep(0.0005)
        process.send_signal(number)
    return process.returncode, sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_file(tmp_path, number):
    assert interrupt_a_write(tmp_path, number, signal.SIG_DFL) == (-number, ["in.npy"])


def test_a_signal_that_is_ignored_stays_so(tmp_path):
    assert interrupt_a_write(tmp_path, signal.SIGHUP, signal.SIG_IGN) == (0, ["in.npy", "out.npy"])


def limited(kind, most):
    def limit():
        # A write past the limit then fails as it does on a full disk.
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(kind, (most, most))

    return {"preexec_fn": limit}


def test_a_file_may_be_larger_than_memory(tmp_path):
    items = np.arange(1 << 25, dtype="u4").reshape(512, 256, 256)
    np.save(tmp_path / "in.npy", items)
    flags = ["--permute", "2,0,1", "--dtype", "f64", "--tile-bytes", str(8 << 20)]
    assert copy(tmp_path, *flags, **limited(resource.RLIMIT_DATA, 96 << 20)).returncode == 0
    assert np.array_equal(np.load(tmp_path / "out.npy", "r"), items.transpose(2, 0, 1))


@pytest.mark.parametrize("tile", [1, 40, 1000])
@pytest.mark.parametrize("order", "cf")
def test_tiles_of_any_size_give_the_same_file(tmp_path, tile, order):
    items = np.arange(7 * 9 * 11, dtype=">i2").reshape(7, 9, 11)
    np.save(tmp_path / "in.npy", items)
    flags = ["--slice", "::-2,1:", "--permute", "1,2,0", "--dtype", "f32", "--order", order]
    assert copy(tmp_path, *flags, "--tile-bytes", str(tile)).returncode == 0
    assert np.array_equal(load(tmp_path / "out.npy"), items[::-2, 1:].transpose(1, 2, 0))


def test_a_full_disk_leaves_the_old_output(tmp_path):
    np.save(tmp_path / "in.npy", np.zeros((1024, 1024), "u1"))
    (tmp_path / "out.npy").write_text("old")
    done = copy(tmp_path, "--tile-bytes", "4096", **limited(resource.RLIMIT_FSIZE, 1 << 19))
    assert "cannot write" in done.stderr
    assert (tmp_path / "out.npy").read_text() == "old"
    assert len([*tmp_path.iterdir()]) == 2


def test_a_terminal_sees_the_progress(tmp_path):
    np.save(tmp_path / "in.npy", np.zeros(1 << 20, "u1"))
    reader, terminal = os.openpty()
    command = [*COPY, tmp_path / "in.npy", tmp_path / "out.npy", "--tile-bytes", "4096"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(terminal)
    assert b"/1.00 MiB" in os.read(reader, 4096)
    assert not copy(tmp_path).stderr


def test_nothing_need_listen_to_stderr(tmp_path):
    save(tmp_path / "in.npy", header_of("'u1'"))
    with open("/dev/full", "w") as full:
        for name, status in [("in.npy", 0), ("missing.npy", 1)]:
            command = [*COPY[:2], tmp_path / name, tmp_path / "out.npy"]
            assert subprocess.run(command, stderr=full).returncode == status


def test_it_runs_where_no_thread_can_start(tmp_path, monkeypatch):
    np.save(tmp_path / "in.npy", array := np.arange(1 << 22, dtype="u4").reshape(2048, -1))
    monkeypatch.setenv("RUST_MIN_STACK", str(1 << 60))
    assert copy(tmp_path, "--permute", "1,0").returncode == 0
    assert np.array_equal(load(tmp_path / "out.npy"), array.T)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_raw_bytes_convert_once_a_flag_names_them(tmp_path, name):
    values = np.array([1.5, -3, 448], getattr(ml_dtypes, name))
    np.save(tmp_path / "in.npy", values)
    assert "--input-dtype" in copy(tmp_path, "--dtype", "f32").stderr
    assert "has 4 bytes" in copy(tmp_path, "--input-dtype", "f32").stderr
    assert copy(tmp_path, "--input-dtype", name, "--divisor", "2").returncode == 0
    assert np.array_equal(np.load(tmp_path / "out.npy").view(values.dtype), values / 2)
    (tmp_path / "out.npy").replace(tmp_path / "in.npy")
    assert copy(tmp_path, "--input-dtype", name, "--dtype", "c64").returncode == 0
    assert np.load(tmp_path / "out.npy").tolist() == [0.75, -1.5, 224]


def test_complex_numbers_convert_but_not_to_real_ones(tmp_path):
    np.save(tmp_path / "in.npy", np.array([1 + 2j, -3j], ">c16"))
    assert "would lose a part" in copy(tmp_path, "--dtype", "f64").stderr
    assert copy(tmp_path, "--dtype", "complex64").returncode == 0
    assert np.load(tmp_path / "out.npy").tolist() == [1 + 2j, -3j]


@pytest.mark.parametrize(("flags", "wanted"), [([], 0x7E), (["--no-saturate"], 0x7F)])
def test_fp8_saturates_unless_told_not_to(tmp_path, flags, wanted):
    np.save(tmp_path / "in.npy", np.array([470.0]))
    assert copy(tmp_path, "--dtype", "f8e4m3", *flags).returncode == 0
    assert np.load(tmp_path / "out.npy").tobytes() == bytes([wanted])


def test_scaling_integers_needs_a_dtype(tmp_path):
    np.save(tmp_path / "in.npy", np.array([255, 100], "u1"))
    assert "--dtype" in copy(tmp_path, "--scale", "0.00392").stderr
    assert not (tmp_path / "out.npy").exists()
    assert copy(tmp_path, "--scale", "0.00392", "--dtype", "u8").returncode == 0
    assert np.load(tmp_path / "out.npy").tolist() == [1, 0]
