Name:           usher
Version:        0.3.0
Release:        1%{?dist}
Summary:        Run AI coding CLIs as each person's own Unix account
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pam-devel >= 1.4
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(jansson) >= 2.13
BuildRequires:  pkgconfig(libbrotlidec)
BuildRequires:  pkgconfig(libcap-ng)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(gnutls)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libseccomp) >= 2.5
BuildRequires:  pkgconfig(nettle)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(yajl)
BuildRequires:  systemd-rpm-macros
Requires:       %{name}-enter%{?_isa} = %{version}-%{release}
Requires:       pam%{?_isa} >= 1.4
Requires:       shadow-utils
# For usher setup, backup and restore.
Recommends:     python3

%description
usher lets a service account, such as a chat backend, start a coding agent as
one of a team's members: with that member's home, groups and credentials, and
nothing of the service's. One small helper is setuid root. The policy as
shipped allows nobody.

%package enter
Summary:        Drop root at a container's entry

%description enter
usher-enter switches from root to an account and replaces itself with a
command. It is not setuid, and needs no other part of usher.

%package broker
Summary:        Keep a team's API keys away from its AI coding CLIs
Requires:       %{name}%{?_isa} >= %{version}
Requires:       ca-certificates
Requires:       python3
Requires(post): /usr/bin/systemd-sysusers

%description broker
usher-broker holds the keys for model providers. Each run of usher gets a
loopback address and a token that work only while that run lives. The broker
applies budgets, and keeps a ledger of what each member has used.

%prep
%autosetup

%build
# Shared libraries only, so that their security fixes arrive without a rebuild.
%configure --disable-static-launch
%make_build

%install
%make_install PAM_FILE=packaging/rpm/usher.pam
install -d -m 0755 %{buildroot}%{_sysconfdir}/usher/broker.d
install -d -m 0755 %{buildroot}%{_sysconfdir}/usher/keys

%check
%make_build check

%preun
%{?systemd_preun:%systemd_preun usher-runs.service}

%post broker
systemd-sysusers usher-broker.conf || :
%{?systemd_post:%systemd_post usher-broker.service}

%preun broker
%{?systemd_preun:%systemd_preun usher-broker.service}

%postun broker
%{?systemd_postun_with_restart:%systemd_postun_with_restart usher-broker.service}

%files
%license LICENSE
%doc CHANGELOG.md README.md SECURITY.md docs/*.md
%{_bindir}/usher
%dir %{_libexecdir}/usher
%attr(0700,root,root) %{_libexecdir}/usher/usher-accounts
%{_libexecdir}/usher/usher-admin
%attr(0700,root,root) %{_libexecdir}/usher/usher-census
%attr(0700,root,root) %{_libexecdir}/usher/usher-keeper
# Each run holds a lock on this folder, so whoever could open it could forge one.
%dir %attr(0700,root,root) %{_libexecdir}/usher/runs
# Unreadable, so that it starts non-dumpable and a member cannot trace it.
%attr(0711,root,root) %{_libexecdir}/usher/usher-driver
%attr(4755,root,root) %{_libexecdir}/usher/usher-root
# A restart would end every run, so no scriptlet does that.
%{_prefix}/lib/systemd/system/usher-runs.service
%{_prefix}/lib/tmpfiles.d/usher.conf
%{_datadir}/usher
%exclude %{_datadir}/usher/prices.conf
%{_datadir}/bash-completion
%{_datadir}/fish
%{_datadir}/zsh
%{_mandir}/man?/*
%exclude %{_mandir}/man?/usher-broker.*
%exclude %{_mandir}/man?/usher-enter.*
%config(noreplace) %{_sysconfdir}/pam.d/usher
%dir %{_sysconfdir}/usher
%config(noreplace) %{_sysconfdir}/usher/policy.conf
%dir %{_sysconfdir}/usher/harness.d
%dir %{_sysconfdir}/usher/policy.d
%dir %attr(0700,root,root) %{_sysconfdir}/usher/secrets
%dir %{_localstatedir}/lib/usher

%files enter
%license LICENSE
%{_bindir}/usher-enter
%{_mandir}/man?/usher-enter.*

%files broker
%license LICENSE
%{_libexecdir}/usher/usher-broker
%{_prefix}/lib/systemd/system/usher-broker.service
%{_prefix}/lib/sysusers.d/usher-broker.conf
%{_datadir}/usher/prices.conf
%{_mandir}/man?/usher-broker.*
%dir %{_sysconfdir}/usher/broker.d
%dir %{_sysconfdir}/usher/keys

%changelog
* Wed Dec 30 2026 Usher maintainers <maintainers@users.noreply.usher.example> - 0.3.0-1
- New upstream release. CHANGELOG.md says what to do when you upgrade.

* Sun Dec 27 2026 Usher maintainers <maintainers@users.noreply.usher.example> - 0.2.0-1
- New upstream release.
- Ship files that keep members apart. None is switched on.
- PAM, and so /etc/environment, can no longer set PATH, SHELL or TMPDIR.
  Use a rule's "path", the member's login shell and a profile's "set_env".
- "usher install" refuses a CLI that does not start, and a lone codex binary,
  unless it is given --force.
- A launch is refused if syslog does not take its audit line in 5 seconds.
- Add usher ps, usher stop, and limits for each member under usher-runs.service.
- Add usher member and usher project.
- New package usher-broker, which holds API keys and applies budgets.

* Fri Dec 25 2026 Usher maintainers <maintainers@users.noreply.usher.example> - 0.1.0-1
- First release.
