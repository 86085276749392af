dnl A static usher-enter runs in an image that has no C library, or another one.
AC_DEFUN([USHER_STATIC_ENTER], [
  AC_ARG_ENABLE([static-enter], [AS_HELP_STRING([--enable-static-enter],
    [make usher-enter one static file, which sees only /etc/passwd and /etc/group])])
  AS_IF([test "$enable_static_enter" = yes], [
    AC_MSG_CHECKING([whether usher-enter can be linked statically])
    usher_saved_ldflags=$LDFLAGS usher_saved_libs=$LIBS
    LDFLAGS="$LDFLAGS -fPIE -static-pie" LIBS=$CAPNG_LIBS
    AC_LINK_IFELSE([AC_LANG_CALL([], [capng_clear])], [AC_MSG_RESULT([yes])],
      [AC_MSG_ERROR([a static link failed; install static glibc and libcap-ng, and use no sanitizer])])
    LDFLAGS=$usher_saved_ldflags LIBS=$usher_saved_libs])
  AM_CONDITIONAL([STATIC_ENTER], [test "$enable_static_enter" = yes])
])
