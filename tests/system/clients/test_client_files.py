"""A member's files, through both clients."""

import os
import pwd
import random
import signal
from pathlib import Path

import pytest

import world
from clients import Failure, code_of
from filing import HOME, as_alice, await_draft, drafts
from world import eventually, processes, sh, write

NAMES = [
    b" two  words ",
    b"line\nbreak\n",
    b"-rf",
    b"-",
    b"(",
    b"\xff\xfe caf\xe9 \x81",
    "é日本😀".encode(),
    b"\\n\\0101\\c%s\\",
    b"$(touch x) `touch x` '\" * ~",
    bytes(each for each in range(1, 256) if each != ord("/")),
]
GIGABYTE = 2**30


def others():
    return [name for name in os.listdir(HOME) if name != "file"]


def old_file(mode=0o644):
    return write(HOME / "file", "old", mode, "alice")


def test_any_name_survives_every_operation(backend):
    for name in NAMES:
        inner = name + b"/" + name
        backend.call("home.mkdir", name)
        backend.call("home.write", inner, name)
        assert Path(os.fsdecode(b"/home/alice/" + inner)).read_bytes() == name
        (entry,) = backend.call("home.list", name)
        assert (entry["path"], entry["type"], entry["size"]) == (inner, "file", len(name))
        assert backend.call("home.stat", inner) == entry
        backend.call("home.rename", name, b"plain")
        backend.call("home.rename", b"plain/" + name, name)
        assert backend.call("home.read_all", name) == name
        backend.call("home.remove", name)
        backend.call("home.remove", "plain")
        assert os.listdir(HOME) == []


def test_what_an_entry_says(backend):
    write(HOME / "top/inner/é", "12345", 0o640, "alice")
    sh("cd /home/alice/top; ln -s inner link; mkfifo fifo; touch -d @86400.5 inner/é")
    listed = backend.call("home.list", "top/", depth=2)
    assert [(each["name"], each["type"], each["target"]) for each in listed] == [
        ("fifo", "other", None),
        ("inner", "directory", None),
        ("é", "file", None),
        ("link", "link", "inner"),
    ]
    assert (listed[2]["size"], listed[2]["mode"]) == (5, 0o640)
    assert listed[2]["modified"] in (86400.5, "1970-01-02T00:00:00.500Z")
    assert backend.call("home.stat", "top/link")["type"] == "link"
    assert backend.call("home.stat", "top/link", follow=True)["type"] == "directory"
    assert [each["path"] for each in backend.call("home.list")] == [b"top"]
    assert backend.call("home.list", "/home/alice/top/link")[0]["name"] == "é"


def test_a_folder_that_cannot_be_read_is_marked(backend):
    as_alice("mkdir -p open/inner shut/inner; chmod 0 shut")
    listed = [(each["path"], each["error"]) for each in backend.call("home.list", ".", depth=3)]
    assert listed == [(b"open", None), (b"open/inner", None), (b"shut", "EACCES")]


def test_a_host_with_only_busybox(backend):
    backend.do(node="", python="pass")  # it has started
    sh(
        """mkdir -p /mnt/bin; cp /bin/busybox /usr/bin/usher /mnt/bin; cd /mnt/bin
        cp -a /usr/sbin/unix_chkpwd .  # a part of PAM
        for name in $(./busybox --list); do [ -e $name ] || ln -s busybox $name; done
        ./busybox mount --bind . /usr/sbin; ./busybox mount --bind . /usr/bin"""
    )
    try:
        assert "BusyBox" in world.run(["find", "--help"]).stderr
        backend.call("home.mkdir", "a/b", recursive=True)
        backend.call("home.write", "a/b/draft", "text")
        backend.call("home.rename", "a/b/draft", "a/file", overwrite=False)
        assert backend.call("home.read_all", "a/file", start=1) == b"ext"
        assert backend.call("home.stat", "a/file") == backend.call("home.list", "a")[1]
        backend.call("home.remove", "a", recursive=True)
        assert backend.refusal("home.list", "a") == "ENOENT"
    finally:
        sh("/mnt/bin/busybox umount -l /usr/sbin /usr/bin; rm -r /mnt/bin")


def test_the_option_root(backend):
    as_alice("mkdir site; echo secret >key; ln -s ../key site/link")
    backend.do(
        node='globalThis.home = files("alice", { root: "site" })',
        python='global home; home = Files("alice", root="site")',
    )
    backend.call("home.write", "page", "text")
    assert (HOME / "site/page").read_text() == "text"
    for path in ("link", "../key", "/home/alice/key"):
        assert backend.refusal("home.read_all", path) == "outside-root"


def test_a_bound_is_never_dropped_in_silence(backend):
    for in_node, in_python in [
        ("root: undefined", "root=None"),
        ("root: null", "root=False"),
        ('root: ""', 'root=""'),
        ("confine: true", "Options(confine=True)"),
        ('writable: ["a"]', 'Options(writable=["a"])'),
    ]:
        attempt = {
            "node": f'await files("alice", {{ {in_node} }}).list()',
            "python": f'await Files("alice", {in_python}).list()',
        }
        assert code_of(lambda: backend.do(**attempt)) == "usage"
    for operation in ("list", "stat", "read_all", "mkdir", "remove"):
        assert backend.refusal(f"home.{operation}", "a", root="site") in ("usage", "TypeError")
    assert backend.refusal("home.write", "a", "new", overwite=False) in ("usage", "TypeError")
    misspelt = {"node": 'await files("alice", { rot: "a" }).list()', "python": 'Files("a", rot=1)'}
    assert code_of(lambda: backend.do(**misspelt)) in ("usage", "TypeError")


def test_a_watch_misses_nothing_from_its_start_and_ends_when_it_is_left(backend):
    as_alice("mkdir -p site/shut; chmod 0 site/shut")
    seen = backend.do(
        node="""
        const changes = await home.watch("site", { depth: 2 });
        await home.mkdir(Buffer.from("site/\xff", "latin1"));
        const seen = [];
        for await (const { event, path, error } of changes) {
          if (seen.push([event, path.toString("latin1"), error]) === 2) return seen;
        }""",
        python="""
        async with home.watch("site", depth=2) as changes:
            await home.mkdir(b"site/\\xff")
            seen = [await anext(changes), await anext(changes)]
        return [(x.event, os.fsencode(x.path).decode("latin1"), x.error) for x in seen]""",
    )
    assert seen == [["unwatched", "site/shut", "EACCES"], ["changed", "site/\xff", None]]
    eventually(lambda: not processes("alice"), "the watch's end")


def test_a_watch_fails_when_its_folder_is_missing_or_goes(backend):
    attempt = {
        "node": """
        const changes = await home.watch("site");
        await home.remove("site");
        await changes.toArray();""",
        "python": """
        async with home.watch("site") as changes:
            await home.remove("site")
            await anext(changes)""",
    }
    assert code_of(lambda: backend.do(**attempt)) == "ENOENT"
    as_alice("mkdir site")
    assert code_of(lambda: backend.do(**attempt)) == "ENOENT" and others() == []


def test_ten_thousand_entries_take_one_launch(backend, syslog):
    sh("mkdir /home/alice/many; cd /home/alice/many; seq 10000 | xargs touch")
    assert len(backend.call("home.list", "many")) == 10_000
    assert len(syslog.decisions()) == 1
    assert backend.refusal("home.list", "many", limit=1000) == "too-large"


def test_parts_of_a_file(backend):
    backend.call("home.write", "digits", "0123456789")
    backend.call("home.write", "empty", "")
    assert backend.call("home.read_all", "digits", start=3, length=4) == b"3456"
    assert backend.call("home.read_all", "digits", start=8) == b"89"
    assert backend.call("home.read_all", "digits", length=0) == b""
    assert backend.call("home.read_all", "empty") == b""
    assert backend.refusal("home.read_all", "digits", limit=9) == "too-large"
    assert backend.refusal("home.read_all", "digits", start=-1) == "usage"


def test_each_failure_has_its_code_and_changes_nothing(backend):
    old_file()
    write(HOME / "folder/inner", "", owner="alice")
    write(HOME / "read-only", "", 0o444, "alice")
    sh("cd /home/alice; ln -s loop loop")
    keep = {"overwrite": False}
    for code, operation, *args in [
        ("ENOENT", "list", "none"),
        ("ENOENT", "stat", "none: Permission denied"),
        ("ENOENT", "read_all", "none"),
        ("ENOENT", "write", "none/file", "new"),
        ("ENOENT", "mkdir", "none/folder"),
        ("ENOENT", "rename", "none", "other"),
        ("ENOENT", "remove", "none"),
        ("ENOTDIR", "list", "file"),
        ("EISDIR", "read_all", "folder"),
        ("EISDIR", "write", "folder", "new"),
        ("EISDIR", "rename", "file", "folder"),
        ("ENOTEMPTY", "remove", "folder"),
        ("EEXIST", "mkdir", "folder"),
        ("EEXIST", "write", "file", "new", keep),
        ("EEXIST", "write", "loop", "new", keep),
        ("EEXIST", "rename", "read-only", "file", keep),
        ("EACCES", "write", "read-only", "new"),
        ("ELOOP", "write", "loop", "new"),
        ("ENAMETOOLONG", "write", "x" * 256, "new"),
        ("ENAMETOOLONG", "stat", "x" * 4096),
        ("usage", "remove", ""),
        ("usage", "remove", "file\0"),
    ]:
        options = args.pop() if args[-1] is keep else {}
        assert backend.refusal(f"home.{operation}", *args, **options) == code, (operation, args)
    assert sorted(os.listdir(HOME)) == ["file", "folder", "loop", "read-only"]
    assert (HOME / "file").read_text() == "old"


def test_folders_are_made_and_removed_whole_only_when_asked(backend):
    kept = write(HOME / "kept/file", "", owner="alice")
    backend.call("home.mkdir", "a/b/c", recursive=True)
    (HOME / "a/b/link").symlink_to(kept.parent)
    backend.call("home.remove", "a", recursive=True)
    assert not (HOME / "a").exists() and kept.exists()


def test_a_link_with_a_final_slash_is_not_its_folder(backend):
    kept = write(HOME / "project/file", "kept", owner="alice")
    sh("cd /home/alice; ln -s project site; chown -R alice project")
    for path in ("site/", "site//", "./site/"):
        assert backend.refusal("home.remove", path, recursive=True) == "ENOTDIR"
        assert backend.refusal("home.rename", path, "/dev/shm/moved") == "ENOTDIR"
    for path in ("site/.", "site/./", "site/../project/."):
        backend.refusal("home.remove", path, recursive=True)
    assert kept.read_text() == "kept"
    backend.call("home.remove", "site", recursive=True)
    assert kept.read_text() == "kept"
    backend.call("home.remove", "project/", recursive=True)
    assert os.listdir(HOME) == []


def test_the_options_for_a_runs_output_leave_files_alone(backend):
    file = write(HOME / "a-long-secret", "KEY=a-long-secret\n", owner="alice")
    names = backend.do(
        node="""
        const secrets = { LC_KEY: "a-long-secret" };
        globalThis.home = files("alice", { redact: true, log: "/srv/chat/log", secrets });
        await home.write("a-long-secret", `${await home.readAll("a-long-secret")}more`);
        return (await home.list()).map(({ name }) => name);""",
        python="""
        global home
        secrets = {"LC_KEY": "a-long-secret"}
        home = Files("alice", Options(redact=True, log="/srv/chat/log", secrets=secrets))
        await home.write("a-long-secret", await home.read_all("a-long-secret") + b"more")
        return [entry.name for entry in await home.list()]""",
    )
    assert file.read_text() == "KEY=a-long-secret\nmore" and file.name in names
    assert backend.refusal("home.read_all", "none") == "ENOENT"


def test_a_write_keeps_the_mode_and_the_link(backend):
    file = old_file(0o750)
    (HOME / "link").symlink_to("file")
    backend.call("home.write", "link", "new")
    assert (HOME / "link").is_symlink() and file.read_text() == "new"
    status = file.stat()
    assert (status.st_mode & 0o777, status.st_uid) == (0o750, pwd.getpwnam("alice").pw_uid)


def test_a_link_to_another_members_file_gives_nothing(backend):
    private = write("/home/bob/private", "bob's", 0o600, "bob")
    sh("cd /home/alice; ln -s /home/bob/private file; ln -s /home/bob folder")
    assert backend.refusal("home.read_all", "file") == "EACCES"
    assert backend.refusal("home.write", "file", "alice's") == "EACCES"
    assert backend.refusal("home.stat", "file", follow=True) == "EACCES"
    assert backend.refusal("home.list", "folder") == "EACCES"
    assert backend.refusal("home.rename", "folder/private", "mine") == "EACCES"
    assert backend.refusal("home.remove", "folder/private") == "EACCES"
    backend.call("home.remove", "folder", recursive=True)
    assert private.read_text() == "bob's"


def test_a_fifo_or_a_device_hangs_nothing(backend):
    sh("cd /home/alice; mkfifo -m 666 fifo; ln -s /dev/zero device")
    for name in ("fifo", "device"):
        assert backend.refusal("home.read_all", name) == "not-regular"
        assert backend.refusal("home.write", name, "new") == "not-regular"
        assert backend.refusal("home.list", name) == "ENOTDIR"
    backend.call("home.rename", "fifo", "moved")
    backend.call("home.remove", "moved")


def begin_endless_write(backend, then):
    """Nine megabytes arrive. Once /run/go exists the source does `then`, in the two languages."""
    Path("/run/go").unlink(missing_ok=True)
    backend.begin(
        node=f"""
        const stop = new AbortController();
        async function* source() {{
          yield Buffer.alloc(9e6);
          while (!fs.existsSync("/run/go")) await new Promise((go) => setTimeout(go, 10));
          {then[0]};
          await new Promise(() => {{}});
        }}
        await home.write("file", source(), {{ signal: stop.signal }})""",
        python=f"""
        task = asyncio.current_task()
        async def source():
            yield bytes(9_000_000)
            while not os.path.exists("/run/go"):
                await asyncio.sleep(0.01)
            {then[1]}
            await asyncio.Future()
        await home.write("file", source())""",
    )
    await_draft(9_000_000)


@pytest.mark.parametrize(
    "then, errors",
    [
        (("throw new RangeError()", "raise KeyError()"), ("RangeError", "KeyError")),
        (("stop.abort()", "task.cancel()"), ("AbortError", "CancelledError")),
        (("await runs.stop({ all: true })", "await runs.stop(all=True)"), ("stopped",)),
    ],
    ids=["the source fails", "abort", "usher stop"],
)
def test_a_write_that_is_cut_off_leaves_the_old_file(backend, then, errors):
    file = old_file()
    begin_endless_write(backend, then)
    assert drafts()[0].st_mode & 0o077 == 0
    write("/run/go", "")
    assert code_of(backend.finish) in errors
    assert (file.read_text(), others(), processes("alice")) == ("old", [], [])


def test_a_backend_that_is_killed_leaves_the_old_file(backend):
    file = old_file()
    begin_endless_write(backend, ("", "pass"))
    backend.process.kill()
    eventually(lambda: not processes("alice"), "the run's end")
    assert (file.read_text(), others()) == ("old", [])


def test_a_write_that_is_killed_leaves_nothing_and_says_why(backend):
    file = old_file()
    begin_endless_write(backend, ("", "pass"))
    (driver,) = processes("alice")
    os.kill(driver, signal.SIGKILL)
    with pytest.raises(Failure, match="ended by signal 9; check whether the member is suspended"):
        backend.finish()
    write("/run/go", "")
    assert (file.read_text(), others()) == ("old", [])


def test_a_full_disk_leaves_the_old_file(backend):
    sh("mount -t tmpfs -o size=1m,mode=700,uid=$(id -u alice) small /home/alice")
    try:
        file = old_file()
        attempt = {
            "node": 'await home.write("file", Buffer.alloc(9e6))',
            "python": 'await home.write("file", bytes(9_000_000))',
        }
        assert code_of(lambda: backend.do(**attempt)) == "ENOSPC"
        assert (file.read_text(), others()) == ("old", [])
    finally:
        sh("umount -l /home/alice")


def test_a_reader_that_leaves_early_ends_the_run(backend):
    sh("truncate -s 1G /home/alice/big")
    backend.do(
        node="""
        (await home.read("big")).destroy();
        for await (const _ of await home.read("big")) break;""",
        python="""
        async with home.read("big"):
            pass""",
    )
    eventually(lambda: not processes("alice"), "the runs' end")


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_a_stream_can_be_piped_late_and_fails_if_it_is_cut(backend):
    sh("cd /home/alice; truncate -s 1G big; touch empty; printf text >small")
    seen = backend.do(
        node="""
        const { pipeline } = await import("node:stream/promises");
        const seen = [];
        for (const name of ["empty", "small", "big"]) {
          const stream = await home.read(name);
          await runs.stop(name === "big" ? { all: true } : { id: "none" });
          const copy = fs.createWriteStream("/srv/chat/copy");
          const size = () => fs.statSync("/srv/chat/copy").size;
          seen.push(await pipeline(stream, copy).then(size, ({ code }) => code));
        }
        return seen;"""
    )
    assert seen == [0, 4, "stopped"]


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_a_stream_that_fails_before_it_is_read_does_not_end_the_backend(backend):
    sh("truncate -s 1G /home/alice/big")
    attempt = """
        const stream = await home.read("big");
        stream.destroy(new RangeError());
        await new Promise((closed) => stream.on("close", closed));
        await stream.toArray();"""
    assert code_of(lambda: backend.do(node=attempt)) == "RangeError"


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_an_operations_signal_adds_to_the_common_one(backend):
    attempt = """
        const { signal } = new AbortController();
        await files("alice", { signal: AbortSignal.abort() }).list(".", { signal });"""
    assert code_of(lambda: backend.do(node=attempt)) == "AbortError"


@pytest.mark.parametrize("backend", ["node"], indirect=True)
def test_a_time_that_no_date_can_hold(backend):
    sh("touch -d @99999999999999 /mnt/late")
    assert backend.call("home.stat", "/mnt/late")["modified"].startswith("+275760")


@pytest.mark.parametrize("backend", ["python"], indirect=True)
def test_a_source_that_fills_one_buffer_again(backend):
    backend.do(
        python="""
        def source():
            buffer = bytearray(2)
            for buffer[:] in (b"ab", b"cd"):
                yield buffer
        await home.write("file", source())"""
    )
    assert (HOME / "file").read_text() == "abcd"


def test_a_gigabyte_takes_constant_memory(backend):
    """It goes out of one home and into another, and marks in it show any byte lost or added."""
    dice = random.Random(1)
    with open(write(HOME / "big", "", owner="alice"), "wb") as big:
        for offset in range(0, GIGABYTE, 7_654_321):
            big.seek(offset)
            big.write(dice.randbytes(100))
        big.truncate(GIGABYTE)
    backend.do(
        node='await files("bob").write("copy", await home.read("big"))',
        python="""
        async with home.read("big") as chunks:
            await Files("bob").write("copy", chunks)""",
    )
    sh("cmp /home/alice/big /home/bob/copy; rm /home/bob/copy")
    assert backend.peak_memory() < GIGABYTE / 5
