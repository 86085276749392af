"""The two hosts of scripts/demo: a forge that wants the token in argv, and a stranger's."""

import signal
import sys

import forge
import outside

net = outside.Outside()
forge.make_repositories()
net.host("github.com", forge.behind(forge.basic(sys.argv[1]), forge.git))
net.host("elsewhere.example")
print("ready", flush=True)
signal.pause()
