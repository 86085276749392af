# One Makefile: each folder's Makemodule.am adds to the lists below.
AM_CPPFLAGS = -I$(top_srcdir)/src -D_GNU_SOURCE $(FORTIFY) \
	-DBINDIR='"$(bindir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLOCALSTATEDIR='"$(localstatedir)"' \
	$(CAPNG_CFLAGS) $(SECCOMP_CFLAGS) $(JANSSON_CFLAGS) $(NETTLE_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral \
	-Wstrict-prototypes -Wvla $(WERROR) -fPIE -fstack-protector-strong -fstack-clash-protection
AM_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed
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
include src/cli/admin/Makemodule.am
include src/cli/check/Makemodule.am
include src/enter/Makemodule.am
include policy/Makemodule.am
include packaging/Makemodule.am
include tests/Makemodule.am
include tests/assurance/Makemodule.am

# A program that cannot be read starts non-dumpable, so a member cannot trace their own driver
# while it holds the report pipe.
install-exec-hook:
	chmod 4755 '$(DESTDIR)$(pkglibexecdir)/usher-root'
	chmod 0711 '$(DESTDIR)$(pkglibexecdir)/usher-driver'
