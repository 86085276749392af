// A certificate authority for one run. Only that run's tools trust it, and its key is never stored.
#pragma once

#include "lib/broker/host.h"

#include <gnutls/abstract.h>

struct authority {
    gnutls_x509_crt_t certificate;
    gnutls_privkey_t key;
    gnutls_privkey_t host_key; // of every certificate that it issues; NULL until the first
};

// Gives its certificate in PEM, or NULL.
MUST_CHECK char *authority_make(struct authority *authority);

// A certificate for the host, with `host_key`. Free it with gnutls_pcert_deinit.
MUST_CHECK bool authority_issue(struct authority *authority, const struct host *host,
                                gnutls_pcert_st *issued);

void authority_clear(struct authority *authority);
