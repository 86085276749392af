# One Makefile: each folder's Makemodule.am adds to the lists below.
AM_CPPFLAGS = -I$(top_srcdir)/src -D_GNU_SOURCE $(FORTIFY) \
	-DBINDIR='"$(bindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLOCALSTATEDIR='"$(localstatedir)"' \
	$(CAPNG_CFLAGS) $(SECCOMP_CFLAGS) $(JANSSON_CFLAGS) $(NETTLE_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral \
	-Wstrict-prototypes -Wvla $(WERROR) -fPIE -fno-plt -ffunction-sections -fdata-sections \
	-fstack-protector-strong -fstack-clash-protection
HARDENED_LINK = -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections
AM_LDFLAGS = -pie $(HARDENED_LINK)
usher_LDFLAGS = $(LAUNCH_LINK) $(HARDENED_LINK)
usher_driver_LDFLAGS = $(LAUNCH_LINK) $(HARDENED_LINK)
ARFLAGS = cr

bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
CLEANFILES =
EXTRA_DIST = LICENSE README.md SECURITY.md

TESTS = $(check_PROGRAMS)

include src/common/Makemodule.am
include src/identity/Makemodule.am
include src/keeper/Makemodule.am
include src/policy/Makemodule.am
include src/store/Makemodule.am
include src/root/Makemodule.am
include src/driver/Makemodule.am
include src/driver/home/Makemodule.am
include src/cli/Makemodule.am
include src/cli/guard/Makemodule.am
include src/cli/job/Makemodule.am
include src/cli/stage/Makemodule.am

# The commands that need NSS, hashing or the policy, which a launch should not pay for.
pkglibexec_PROGRAMS += usher-admin
usher_admin_SOURCES = src/cli/admin_main.c src/cli/launch.c src/cli/query.c
usher_admin_LDADD = libcli.a $(STORE_LIBS) libpolicy.a libkeeper.a libidentity.a libcommon.a \
	$(JANSSON_LIBS) $(NETTLE_LIBS) $(SECCOMP_LIBS)
include src/cli/admin/Makemodule.am
include src/cli/check/Makemodule.am
include src/enter/Makemodule.am
include policy/Makemodule.am
include docs/Makemodule.am
include packaging/Makemodule.am
include tests/Makemodule.am
include tests/assurance/Makemodule.am

# A program that cannot be read starts non-dumpable, so a member cannot trace their own driver
# while it holds the report pipe.
install-exec-hook:
	chmod 4755 '$(DESTDIR)$(pkglibexecdir)/usher-root'
	chmod 0711 '$(DESTDIR)$(pkglibexecdir)/usher-driver'
