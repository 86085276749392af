# One Makefile: each folder's Makemodule.am adds to the lists below.
AM_CPPFLAGS = -I$(top_srcdir)/src -I$(top_srcdir)/tests -D_GNU_SOURCE $(FORTIFY) \
	-DBINDIR='"$(bindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLOCALSTATEDIR='"$(localstatedir)"' \
	$(CAPNG_CFLAGS) $(SECCOMP_CFLAGS) $(JANSSON_CFLAGS) $(NETTLE_CFLAGS) $(BROTLI_CFLAGS) \
	$(BROKER_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral \
	-Wstrict-prototypes -Wvla $(WERROR) -fPIE -fno-plt -ffunction-sections -fdata-sections \
	-fstack-protector-strong -fstack-clash-protection
HARDENED_LINK = -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections
AM_LDFLAGS = -pie $(HARDENED_LINK)
usher_LDFLAGS = $(LAUNCH_LINK) $(HARDENED_LINK)
usher_driver_LDFLAGS = $(LAUNCH_LINK) $(HARDENED_LINK)
ARFLAGS = cr
# For the programs that make itself runs, to write tables.
COMPILE_FOR_BUILD = $(CC_FOR_BUILD) -I$(top_srcdir)/src

bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md CONTRIBUTING.md LICENSE README.md SECURITY.md

TESTS = $(check_PROGRAMS)

# Each may use only those after it. The linker takes from them just the files that a program needs.
LIBRARIES_IN_ORDER = liblaunch.a libstore.a libprofile.a libbroker.a libpolicy.a libkeeper.a \
	libruns.a libidentity.a liboutput.a libconfig.a libprotocol.a libbase.a

include src/lib/base/Makemodule.am
include src/lib/protocol/Makemodule.am
include src/lib/config/Makemodule.am
include src/lib/output/Makemodule.am
include src/lib/identity/Makemodule.am
include src/lib/runs/Makemodule.am
include src/lib/keeper/Makemodule.am
include src/lib/policy/Makemodule.am
include src/lib/broker/Makemodule.am
include src/lib/profile/Makemodule.am
include src/lib/store/Makemodule.am
include src/lib/launch/Makemodule.am
include src/root/Makemodule.am
include src/keeper/Makemodule.am
include src/census/Makemodule.am
include src/accounts/Makemodule.am
include src/driver/Makemodule.am
include src/driver/harden.am
include src/driver/files/Makemodule.am
include src/driver/handed/Makemodule.am
include src/driver/home/Makemodule.am
include src/driver/project/Makemodule.am
include src/driver/tmp/Makemodule.am
include src/usher/Makemodule.am
include src/usher/run/Makemodule.am
include src/usher/detach/Makemodule.am
include src/usher/guard/Makemodule.am
include src/usher/redact/Makemodule.am
include src/usher/files/Makemodule.am
include src/usher/job/Makemodule.am
include src/usher/stage/Makemodule.am
include src/admin/Makemodule.am
include src/admin/store/Makemodule.am
include src/admin/homes/Makemodule.am
include src/admin/runs/Makemodule.am
include src/admin/accounts/Makemodule.am
include src/admin/check/Makemodule.am
include src/admin/broker/Makemodule.am
include src/broker/Makemodule.am
include src/broker/keys/Makemodule.am
include src/broker/service/Makemodule.am
include src/broker/traffic/Makemodule.am
include src/broker/tunnel/Makemodule.am
include src/enter/Makemodule.am
include policy/Makemodule.am
include clients/Makemodule.am
include docs/Makemodule.am
include src/setup/Makemodule.am
include packaging/Makemodule.am
include packaging/broker/Makemodule.am
include tests/Makemodule.am
include tests/fuzz/Makemodule.am

# A program that cannot be read starts non-dumpable, so a member cannot trace their own driver
# while it holds the report pipe. Whoever could open `runs` could forge a run: see registry.h.
install-exec-hook:
	chmod 4755 '$(DESTDIR)$(pkglibexecdir)/usher-root'
	chmod 0711 '$(DESTDIR)$(pkglibexecdir)/usher-driver'
	chmod 0700 '$(DESTDIR)$(pkglibexecdir)/usher-accounts' '$(DESTDIR)$(pkglibexecdir)/usher-census'
	chmod 0700 '$(DESTDIR)$(pkglibexecdir)/usher-keeper'
	$(INSTALL) -d -m 0700 '$(DESTDIR)$(pkglibexecdir)/runs'

uninstall-hook:
	test ! -d '$(DESTDIR)$(pkglibexecdir)/runs' || rmdir '$(DESTDIR)$(pkglibexecdir)/runs'
