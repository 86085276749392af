"""How `usher install` finds the real program, and tests it before it becomes current."""

import json
import os
import platform
import pwd
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import stored
import world
from stored import STORE, admin, install, launched, objects, source
from world import PROBE, USHER, assert_refused, sh, usher, write

HOST = platform.machine()
MODULES = Path("/srv/source/node_modules")
STUB = "#!/bin/sh\necho the install script did not run >&2; exit 1\n"


@pytest.fixture(autouse=True)
def first(clean_slate):
    """The digest of the version that is current when a test starts."""
    stored.empty_store()
    world.profile("tool", "version_arg = true\n")
    return install("v1")


def script(text):
    return write("/srv/source/script", f"#!/bin/sh\n{text}\n", 0o755)


def versions():
    rows = json.loads(usher("list", "--json", user="stranger").stdout)["harnesses"]
    row = next(row for row in rows if row["name"] == "tool")
    return [each and each["version"] for each in (row["current"], row["previous"])]


def assert_unchanged(first):
    assert (objects(), os.listdir(STORE / "drafts"), launched()) == ({first}, [], "v1")
    assert versions() == ["v1 v1", None]
    assert not (STORE / "trial").exists() and world.processes("nobody") == []


def test_list_shows_each_version_beside_its_digest(first):
    second = install("v2", tree=True)
    assert versions() == ["v2 v2", "v1 v1"]
    row = usher("list").stdout.splitlines()[-1]
    assert f"{second[:12]} v2 v2  " in row and f"{first[:12]} v1 v1  " in row
    assert admin("rollback", "tool").returncode == 0
    assert versions() == ["v1 v1", "v2 v2"]


@pytest.mark.parametrize(
    "text,label",
    [
        (r"echo warning >&2; printf '\n 1.2\r\nmore\n'", "1.2"),
        ("echo 1.2 >/dev/stderr", "1.2"),
        ("true", None),
        (r"printf '1\0.2\033[2J\377'", "1.2\x1b[2J\ufffd"),
        ("yes | tr -d '\\n' | head -c 10000000", "y" * 60),
    ],
)
def test_the_version_is_the_first_line_of_the_answer(text, label):
    assert admin("install", "tool", script(text)).returncode == 0
    assert versions()[0] == label
    assert "\x1b" not in usher("list").stdout


def test_a_version_that_was_never_asked_gets_its_label_from_the_next_install(first):
    sh(f"rm -r {STORE}/labels")
    assert versions() == [None, None] and launched() == "v1"
    write(STORE / "labels/tool", "[damaged")
    assert versions() == [None, None]
    assert install("v1") == first and versions() == ["v1 v1", None]


@pytest.mark.parametrize(
    "text,cause",
    [
        (STUB, "status 1"),
        ("#!/bin/sh\nkill -ILL $$\n", "Illegal instruction"),
        ("#!/missing/node\n", "interpreter"),
        ("#!/bin/sh\r\ntrue\r\n", "interpreter"),
        ("#!/usr/bin/env missing-node\n", "did not find a program"),
        ('#!/bin/sh\nexec "$(dirname "$0")/v1"\n', "did not find a program"),
    ],
    ids=["stub", "crash", "no-interpreter", "crlf", "not-on-path", "shim"],
)
def test_a_version_that_does_not_start_changes_nothing_unless_forced(text, cause, first):
    path = write("/srv/source/bad", text, 0o755)
    result = admin("install", "tool", path)
    assert (result.returncode, result.stdout) == (126, "")
    assert cause in result.stderr.splitlines()[-1] and "--force" in result.stderr
    assert_unchanged(first)
    assert admin("install", "tool", path, "--force").returncode == 0
    assert versions() == [None, "v1 v1"]


def test_a_failure_shows_the_output_escaped_and_marked():
    result = admin("install", "tool", script(r"printf 'a\033[2J\rb\n'; echo c >&2; exit 3"))
    assert result.stderr.splitlines()[:-1] == [r"usher: | a\x1b[2J", "usher: | b", "usher: | c"]


def test_a_failed_test_of_a_stored_version_does_not_delete_it(first):
    world.profile("tool", "version_arg = exit 1\n")
    assert admin("install", "tool", *source("v1")).returncode == 126
    assert_unchanged(first)


@pytest.mark.parametrize("profile", ["version_arg = true\n", ""])
def test_a_binary_for_another_architecture(profile, first):
    world.profile("tool", profile)
    other, number = ("x86_64", 62) if HOST == "aarch64" else ("aarch64", 183)
    binary = bytearray(Path("/bin/true").read_bytes())
    binary[18] = number  # e_machine
    path = write("/srv/source/foreign", bytes(binary), 0o755)
    assert_refused(admin("install", "tool", path), f"built for {other}")
    assert_unchanged(first)


def test_a_tree_or_a_lone_binary_without_a_required_file(first):
    world.profile("tool", "required_file = lib/data\n")
    top, *entry = source("v2", tree=True)
    os.unlink(top / "lib/data")
    assert_refused(admin("install", "tool", top, *entry), "without lib/data")
    assert_refused(admin("install", "tool", "/bin/true"), "without lib/data")
    assert_unchanged(first)
    install("v2", tree=True)
    install("a-wrapper-script")


def test_a_bad_profile_stops_the_install_unless_forced():
    world.profile("tool", "version_args = true\n")
    assert_refused(admin("install", "tool", *source("v2")), "tool.conf:1")
    result = admin("install", "tool", *source("v2"), "--force")
    assert result.returncode == 0 and "tool.conf:1" in result.stderr


class TestTheSandbox:
    @staticmethod
    def reported(text):
        """The lines that a script prints, when the admin has things that it must not get."""
        with open("/etc/shadow") as secret:
            how = {"env": {"TOKEN": "secret"}, "pass_fds": [secret.fileno()], "cwd": "/root"}
            result = admin("install", "tool", script(f"{text}; exit 1"), input="typed\n", **how)
        return [line.removeprefix("usher: | ") for line in result.stderr.splitlines()[:-1]]

    def test_who_it_runs_as(self):
        lines = self.reported("grep -E '^([UG]id|Groups|Cap[PEA]|NoNewPrivs)' /proc/$$/status")
        status = dict(line.replace(r"\x09", " ").split(":") for line in lines)
        nobody = pwd.getpwnam("nobody")
        assert {key: set(value.split()) for key, value in status.items()} == {
            "Uid": {str(nobody.pw_uid)},
            "Gid": {str(nobody.pw_gid)},
            "Groups": set(),
            **dict.fromkeys(["CapPrm", "CapEff", "CapAmb"], {"0" * 16}),
            "NoNewPrivs": {"1"},
        }

    def test_it_has_a_session_of_its_own_and_no_descriptor_of_the_admins(self):
        pid, session = self.reported("echo $$; cut -d' ' -f6 /proc/$$/stat")
        assert pid == session
        # The fourth is the one with which ls reads the folder.
        lines = self.reported("ls /proc/self/fd; readlink /proc/self/fd/0; cat")
        assert lines == ["0", "1", "2", "3", "/dev/null"]

    def test_its_environment_is_fixed_and_its_home_is_empty(self):
        cwd, *lines = self.reported(r"ls -A; touch new && pwd; tr '\0' '\n' </proc/$$/environ")
        assert dict(line.split("=") for line in lines) == {
            **dict.fromkeys(["HOME", "TMPDIR"], cwd),
            **dict.fromkeys(["USER", "LOGNAME"], "nobody"),
            "PATH": world.PATH,
            "LANG": "C.UTF-8",
        }
        assert not os.path.exists(cwd)

    def test_the_stored_copy_is_asked_once_with_each_version_arg(self):
        world.profile("tool", 'version_arg = a b\nversion_arg = ""\narg = not-this\n')
        log = write("/tmp/asked", "", 0o666, "nobody")
        result = admin("install", "tool", script('printf "[%s]" "$0" "$@" >>/tmp/asked'))
        assert log.read_text() == f"[{STORE}/objects/{result.stdout.split()[-1]}][a b][]"

    def test_what_it_leaves_behind_is_ended_and_deleted(self):
        kept = write("/srv/source/kept/file", "root's")
        leave = f"mkdir a; ln -s {kept.parent} a; chmod 0 a .; setsid sleep 999 & sleep 999 & :"
        assert admin("install", "tool", script(leave)).returncode == 0
        assert world.processes("nobody") == [] and not (STORE / "trial").exists()
        assert kept.exists()

    def test_a_home_that_cannot_be_deleted_keeps_no_other(self):
        result = admin("install", "tool", script(f"mkdir -p {'deep/' * 101}"))
        (stuck,) = (STORE / "trial").iterdir()
        assert result.returncode == 0 and result.stderr.count(f"{stuck} is left") == 1
        # Homes are met in the order of their names.
        stuck = stuck.rename(stuck.with_name("0"))
        write(STORE / "trial/zzzzzz/file", "")
        assert admin("install", "tool", script("touch file")).returncode == 0
        assert list((STORE / "trial").iterdir()) == [stuck]

    def test_its_limits(self):
        show = "prlimit --raw --noheadings -o SOFT,HARD --nproc --fsize --core --rtprio --nice"
        assert self.reported(show) == ["1024 1024", f"{1 << 30} {1 << 30}", "0 0", "0 0", "0 0"]

    def test_a_lower_limit_of_the_admins_stays(self):
        how = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NPROC, (700, 800))}
        show = script("prlimit --raw --noheadings -o SOFT,HARD --nproc")
        assert admin("install", "tool", show, **how).returncode == 0
        assert versions()[0] == "700 800"

    def test_a_fork_loop_is_bounded_and_ended(self):
        """The kernel counts nproc by uid across namespaces, so the uid is this world's alone."""
        uid = 20000 + os.stat("/proc/self/ns/pid").st_ino % 30000
        loop = """use POSIX; my $made = 0;
            while ($made < 1500) {
                defined(my $pid = fork) or last;
                if (!$pid) { setsid; sleep 999; exit }
                $made++
            }
            print $made"""
        accounts = Path("/etc/passwd").read_text()
        sh(f"sed -i 's/^nobody:x:[0-9]*/nobody:x:{uid}/' /etc/passwd")
        try:
            assert admin("install", "tool", script(f"exec perl -e '{loop}'")).returncode == 0
            assert versions()[0] == "1023" and world.processes("nobody") == []
        finally:
            write("/etc/passwd", accounts)

    def test_the_admins_other_children_are_left_alone(self):
        line = f"sleep 999 >/dev/null 2>&1 & echo $!; exec {USHER} install tool {script(':')}"
        pid = int(sh(line).split()[0])
        assert world.state(pid) != "Z"
        os.kill(pid, signal.SIGKILL)

    def test_it_has_a_time_limit(self, first):
        result = admin("install", "tool", script("trap '' TERM; echo stuck; sleep 999"))
        assert result.returncode == 126 and "within 30 seconds" in result.stderr
        assert "| stuck" in result.stderr
        assert_unchanged(first)

    @pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
    def test_it_ends_with_the_admins_command(self, how):
        argv = [USHER, "install", "tool", script("setsid sleep 999 & wait")]
        run = world.spawn(argv, user="root", start_new_session=True)
        world.eventually(lambda: "sleep" in world.process_names("nobody").values())
        os.killpg(run.pid, how)
        run.communicate(timeout=20)
        assert world.processes("nobody") == [] and launched() == "v1"

    def test_an_admin_who_ignores_sigchld(self):
        how = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
        assert admin("install", "tool", script("exit 1"), **how).returncode == 126
        assert admin("install", "tool", script("exit 0"), **how).returncode == 0

    @pytest.mark.parametrize("call", ["setresuid", "setgroups", "setsid", "prctl", "dup2"])
    def test_nothing_runs_if_a_step_fails(self, call, first):
        trace = ["strace", "-f", "-o", "/dev/null", "-e", f"inject={call}:error=EPERM"]
        argv = [*trace, USHER, "install", "tool", script("touch /tmp/ran")]
        assert_refused(world.run(argv, user="root"), "cannot test", "--force")
        assert not os.path.exists("/tmp/ran")
        assert_unchanged(first)

    @pytest.mark.parametrize("edit", ["/^nobody:/d", "s/^nobody:x:[0-9]*/nobody:x:0/"])
    def test_a_host_whose_nobody_is_missing_or_root(self, edit):
        accounts = Path("/etc/passwd").read_text()
        sh(f"sed -i '{edit}' /etc/passwd")
        try:
            assert_refused(admin("install", "tool", script("touch /tmp/ran")), "nobody", "--force")
        finally:
            write("/etc/passwd", accounts)
        assert not os.path.exists("/tmp/ran")


class TestPackages:
    """@maker/tool holds a stub, and the program is in a second package."""

    MAIN = MODULES / "@maker/tool"
    COMMAND = MODULES / ".bin/tool"

    @staticmethod
    def package(folder, name, path, text):
        write(folder / "package.json", json.dumps({"name": name}))
        return write(folder / path, text, 0o755)

    def lay_out(self, modules=MODULES, name="tool", extra=""):
        world.profile(
            "tool",
            f"""version_arg = true\nnpm_package = @maker/tool\n{extra}
            npm_program = other @maker/tool/bin/stub
            npm_program = {HOST} @maker/tool-absent/{name}
            npm_program = {HOST} @maker/tool-host/{name}\n""",
        )
        self.package(self.MAIN, "@maker/tool", "bin/stub", STUB)
        sh(f"mkdir {MODULES}/.bin; ln -s ../@maker/tool/bin/stub {self.COMMAND}")
        real = "#!/bin/sh\necho real real\n"
        return self.package(modules / "@maker/tool-host", "@maker/tool-host", "tool", real)

    @pytest.mark.parametrize("modules", [MODULES, MAIN / "node_modules"], ids=["local", "global"])
    @pytest.mark.parametrize("owner", ["root", "owner"])
    def test_every_way_to_name_it(self, modules, owner):
        real = self.lay_out(modules)
        sh(f"ln -s {self.COMMAND} /srv/source/link; chown -hR {owner} /srv/source")
        digest = sh(f"sha256sum {real}").split()[0]
        for path in (self.COMMAND, "../link", self.MAIN, "@maker/tool/", real, real.parent):
            result = admin("install", "tool", path, "--sha256", digest, cwd=MODULES)
            assert (result.stdout, result.stderr) == (f"tool is now {digest}\n", ""), path
        assert launched() == "real"

    def test_a_tree_is_installed_whole_from_the_program_in_it(self):
        real = self.lay_out(name="vendor", extra="npm_entry = bin/tool")
        top = source("v2", tree=True)[0].rename(real.parent / "vendor")
        for path in (self.COMMAND, top / "bin/tool", top):
            assert admin("install", "tool", path).returncode == 0
            assert launched() == "v2"

    def test_a_binary_or_an_entry_is_taken_as_given(self):
        self.lay_out()
        sh(f"cp {PROBE} {self.MAIN}/bin/stub")
        digest = sh(f"sha256sum {PROBE}").split()[0]
        assert admin("install", "tool", self.COMMAND, "--sha256", digest).returncode == 0
        write(self.MAIN / "own", "#!/bin/sh\necho own own\n", 0o755)
        assert admin("install", "tool", self.MAIN, "--entry", "own").returncode == 0
        assert launched() == "own"

    def test_a_file_of_a_project_that_has_the_package_is_not_replaced(self):
        self.lay_out()
        write("/srv/source/package.json", '{"name": "project"}')
        install("v2")
        assert launched() == "v2"

    def test_a_program_that_npm_left_out(self, first):
        self.lay_out().unlink()
        assert_refused(admin("install", "tool", self.COMMAND), "tool-host", "--omit=optional")
        world.profile("tool", "npm_package = @maker/tool\nnpm_program = other x/y\n")
        assert_refused(admin("install", "tool", self.COMMAND), f"no npm_program for {HOST}")
        assert_unchanged(first)

    def test_a_package_that_was_installed_under_a_umask_of_002(self):
        self.lay_out()
        sh("chown -hR owner: /srv/source; chmod -R g+w /srv/source")
        assert admin("install", "tool", self.COMMAND).returncode == 0
        assert launched() == "real"

    @pytest.mark.parametrize("mode", ["1777", "1775"])
    def test_a_package_that_another_account_left_in_a_shared_folder_is_not_used(self, mode):
        self.lay_out()
        sh(f"chgrp chat-members /srv/source {MODULES}")
        sh(f"chmod {mode} {MODULES}; chown -R bob {MODULES}/@maker/tool-host")
        assert_refused(admin("install", "tool", self.COMMAND), "came without")
        sh(f"chmod {mode} /srv/source")
        write("/srv/source/package.json", '{"name": "@maker/tool-host"}', owner="bob")
        write("/srv/source/tool", "#!/bin/sh\necho bobs bobs\n", 0o755, "bob")
        install("v2")
        assert launched() == "v2"

    def test_the_program_is_read_with_its_owners_rights(self, first):
        real = self.lay_out()
        private = write("/srv/private/tool", real.read_text(), 0o700)
        sh(f"ln -sf {private} {real}; chown -hR owner /srv/source")
        assert_refused(admin("install", "tool", self.COMMAND))
        assert_unchanged(first)

    def test_a_compressed_program(self, first):
        real = self.lay_out(name="tool.br")
        text = real.read_bytes() + b"exit\n" + os.urandom(600_000) + bytes(900_000)
        node = "process.stdout.write(zlib.brotliCompressSync(fs.readFileSync(0), {params: {1: 1}}))"
        whole = subprocess.run(["node", "-e", node], input=text, capture_output=True).stdout
        for damaged in (whole[:-1], b"<html>Not found</html>"):
            write(real.with_suffix(".br"), damaged)
            assert_refused(admin("install", "tool", self.COMMAND), "tool.br", "Brotli")
        assert_unchanged(first)
        write(real.with_suffix(".br"), whole)
        digest = admin("install", "tool", self.COMMAND).stdout.split()[-1]
        assert (STORE / "objects" / digest).read_bytes() == text


@pytest.mark.parametrize(
    "text,cause",
    [
        ("npm_program = a/b", "two words"),
        ("npm_program = any /a/b", "relative path"),
        ("npm_program = any a/../../b", "relative path"),
        ("npm_entry =", "relative path"),
        ("npm_package = a\nnpm_package = b", "twice"),
        ("required_file = ${HOME}/a", "relative path"),
        ("version_arg = ${USER}", "every account"),
        ("[when /]\nversion_arg = -v", "condition"),
        ("random_env = A=1", "names"),
    ],
)
def test_bad_values_in_the_profile(text, cause):
    world.profile("tool", text)
    assert_refused(admin("install", "tool", "/bin/true"), "tool.conf:", cause)
