"""`usher setup`, `usher backup` and `usher restore`, which usher-admin hands over."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

import backup
import host
import restore
import team

EXIT_REFUSED = 125
EXIT_INTERRUPTED = 130

HELP = {
    "setup": """\
Usage: usher setup [--backend NAME] [--key-file FILE | --no-key] [--dry-run]
As root, make this host ready for a team: the backend's account, the CLIs that are installed, a
policy, and the broker with its key. It asks for the key, and can be run again at any time.

      --backend NAME   the account that will call usher (chat)
      --key-file FILE  read the team's API key from FILE
      --no-key         go without one: each member brings their own
      --dry-run        change nothing, and show what would be done
  -h, --help           show this

Example:
  sudo usher setup
""",
    "backup": """\
Usage: usher backup FILE
As root, save usher's config, keys, secrets, members, projects and ledger in FILE, which only
root can read. Runs go on meanwhile. The files in homes and projects are not in it.

  -h, --help  show this

Example:
  sudo usher backup /var/backups/usher.tar.gz
""",
    "restore": """\
Usage: usher restore FILE
As root, on a host that has no members or projects, bring back what usher backup saved. If
anything here is in the way, it names that and changes nothing.

  -h, --help  show this

Example:
  sudo usher restore /var/backups/usher.tar.gz
""",
}


class Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        return HELP[self.prog]

    def error(self, message: str) -> NoReturn:
        raise host.Refusal(f"{message}; see usher {self.prog} --help")


def parse(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, allow_abbrev=False)
    if command == "setup":
        parser.add_argument("--backend")
        parser.add_argument("--dry-run", action="store_true")
        key = parser.add_mutually_exclusive_group()
        key.add_argument("--key-file")
        key.add_argument("--no-key", action="store_true")
    else:
        parser.add_argument("file", metavar="FILE", type=Path)
    return parser.parse_args(arguments)


def main(command: str, *arguments: str) -> int:
    options = parse(command, list(arguments))
    if os.getuid() != 0:
        raise host.Refusal(f"usher {command} is for root; run it with sudo")
    os.umask(0o022)
    # One of these commands at a time. Nobody but root can open this folder, and so hold its lock.
    with host.locked(host.CONFIG / "secrets"):
        if command == "backup":
            return backup.back_up(options.file)
        if command == "restore":
            return restore.restore(options.file)
        return team.set_up(options.backend, options.key_file, options.no_key, options.dry_run)


def fail(message: str) -> NoReturn:
    print(f"usher: {message}", file=sys.stderr)
    sys.exit(EXIT_REFUSED)


try:
    sys.exit(main(*sys.argv[1:]))
except host.Refusal as refusal:
    fail(str(refusal))
except OSError as error:
    fail(f"cannot use {error.filename or 'a file'}: {error.strerror}; mend that, and repeat")
except (KeyboardInterrupt, EOFError):
    sys.exit(EXIT_INTERRUPTED)
