dnl A launch passes through usher and usher-driver, and loading shared libraries is a large part of
dnl its cost. Neither has any privilege or uses NSS, so both are static where the system allows.
AC_DEFUN([USHER_STATIC_LAUNCH], [
  AC_ARG_ENABLE([static-launch], [AS_HELP_STRING([--disable-static-launch],
    [link usher and usher-driver against shared libraries, at some cost to every launch])])
  AC_MSG_CHECKING([whether to link usher and usher-driver statically])
  AS_CASE(["$enable_static_launch $CFLAGS"], [no* | *-fsanitize=*], [usher_static=no], [
    usher_saved_ldflags=$LDFLAGS usher_saved_libs=$LIBS
    LDFLAGS="$LDFLAGS -fPIE -static-pie" LIBS="$JANSSON_LIBS $SECCOMP_LIBS"
    AC_LINK_IFELSE([AC_LANG_CALL([], [json_object])], [usher_static=yes], [usher_static=no])
    LDFLAGS=$usher_saved_ldflags LIBS=$usher_saved_libs])
  AC_MSG_RESULT([$usher_static])
  AS_IF([test "$enable_static_launch $usher_static" = "yes no"],
    [AC_MSG_ERROR([a static link failed; install static glibc, jansson and libseccomp, and use no sanitizer])])
  dnl The linker warns of a call that would load NSS modules after all.
  AS_IF([test "$usher_static" = yes],
    [LAUNCH_LINK="-static-pie -Wl,--fatal-warnings"], [LAUNCH_LINK=-pie])
  AC_SUBST([LAUNCH_LINK])
])
