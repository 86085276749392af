dnl usher-broker is the only program that needs an HTTP server, libcurl, SQLite and yajl.
AC_DEFUN([USHER_BROKER], [
  AC_ARG_ENABLE([broker], [AS_HELP_STRING([--disable-broker],
    [build without usher-broker, and so without libmicrohttpd, GnuTLS, libcurl, SQLite and yajl])])
  AS_IF([test "$enable_broker" != no], [
    PKG_CHECK_MODULES([BROKER], [libmicrohttpd >= 0.9.71 gnutls >= 3.6 libcurl >= 7.84 sqlite3 >= 3.35 yajl >= 2], [],
      [AC_MSG_ERROR([$BROKER_PKG_ERRORS
usher-broker needs libmicrohttpd, GnuTLS, libcurl, SQLite and yajl; install their development packages, or add --disable-broker])])])
  AM_CONDITIONAL([BROKER], [test "$enable_broker" != no])
])
