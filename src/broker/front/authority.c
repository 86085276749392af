#include "broker/front/authority.h"

#include "broker/random.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <gnutls/x509.h>

#define DAY (24L * 3600)
#define AUTHORITY_DAYS 3650
#define HOST_DAYS 30 // each connection gets a new one

#define AUTO_CERTIFICATE __attribute__((cleanup(free_certificate)))

static void free_certificate(gnutls_x509_crt_t *certificate) {
    gnutls_x509_crt_deinit(*certificate);
}

// P-256 is quick to make, and every client takes it.
static gnutls_privkey_t make_key(void) {
    const unsigned curve = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);
    gnutls_privkey_t key = NULL;
    if (gnutls_privkey_init(&key) < 0)
        return NULL;
    if (gnutls_privkey_generate(key, GNUTLS_PK_ECDSA, curve, 0) >= 0)
        return key;
    gnutls_privkey_deinit(key);
    return NULL;
}

static bool set_key(gnutls_x509_crt_t certificate, gnutls_privkey_t key) {
    gnutls_pubkey_t public = NULL;
    if (gnutls_pubkey_init(&public) < 0)
        return false;
    bool is_set = gnutls_pubkey_import_privkey(public, key, 0, 0) >= 0 &&
                  gnutls_x509_crt_set_pubkey(certificate, public) >= 0;
    gnutls_pubkey_deinit(public);
    return is_set;
}

static bool set_basics(gnutls_x509_crt_t certificate, const char *name, long days) {
    unsigned char serial[16];
    const time_t now = time(NULL);
    random_bytes(serial, sizeof serial);
    serial[0] = 1; // so that it is positive, and has no leading zero
    return gnutls_x509_crt_set_version(certificate, 3) >= 0 &&
           gnutls_x509_crt_set_serial(certificate, serial, sizeof serial) >= 0 &&
           gnutls_x509_crt_set_activation_time(certificate, now - DAY) >= 0 &&
           gnutls_x509_crt_set_expiration_time(certificate, now + days * DAY) >= 0 &&
           gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                         (unsigned)strlen(name)) >= 0;
}

// Strict verifiers, such as Python's, want the key's id.
static bool set_authoritys_powers(gnutls_x509_crt_t certificate) {
    unsigned char id[20];
    random_bytes(id, sizeof id);
    return gnutls_x509_crt_set_basic_constraints(certificate, true, 0) >= 0 &&
           gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_KEY_CERT_SIGN) >= 0 &&
           gnutls_x509_crt_set_subject_key_id(certificate, id, sizeof id) >= 0;
}

static bool sign(gnutls_x509_crt_t certificate, const struct authority *authority) {
    return gnutls_x509_crt_privkey_sign(certificate, authority->certificate, authority->key,
                                        GNUTLS_DIG_SHA256, 0) >= 0;
}

char *authority_make(struct authority *authority) {
    AUTO_FREE char *name = text_format("usher run %08llx", random_below(1LL << 32));
    gnutls_datum_t pem = {0};
    authority->key = make_key();
    if (!authority->key || gnutls_x509_crt_init(&authority->certificate) < 0)
        return NULL;
    gnutls_x509_crt_t certificate = authority->certificate;
    if (!set_basics(certificate, name, AUTHORITY_DAYS) || !set_key(certificate, authority->key))
        return NULL;
    if (!set_authoritys_powers(certificate) || !sign(certificate, authority))
        return NULL;
    if (gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &pem) < 0)
        return NULL;
    char *text = allocated(strndup((const char *)pem.data, pem.size));
    gnutls_free(pem.data);
    return text;
}

static bool set_host(gnutls_x509_crt_t certificate, const struct host *host) {
    struct in6_addr address;
    if (!host->is_address)
        return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, host->name,
                                                    (unsigned)strlen(host->name), 0) >= 0;
    bool is_ipv6 = strchr(host->name, ':') != NULL;
    inet_pton(is_ipv6 ? AF_INET6 : AF_INET, host->name, &address);
    unsigned size = is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    return gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, &address, size,
                                                0) >= 0;
}

static bool set_hosts_powers(gnutls_x509_crt_t certificate, const struct authority *authority) {
    unsigned char id[20];
    size_t size = sizeof id;
    return gnutls_x509_crt_get_subject_key_id(authority->certificate, id, &size, NULL) >= 0 &&
           gnutls_x509_crt_set_authority_key_id(certificate, id, size) >= 0 &&
           gnutls_x509_crt_set_basic_constraints(certificate, false, -1) >= 0 &&
           gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_DIGITAL_SIGNATURE) >= 0 &&
           gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, false) >= 0;
}

bool authority_issue(struct authority *authority, const struct host *host,
                     gnutls_pcert_st *issued) {
    AUTO_CERTIFICATE gnutls_x509_crt_t certificate = NULL;
    if (!authority->host_key)
        authority->host_key = make_key();
    if (!authority->host_key || gnutls_x509_crt_init(&certificate) < 0)
        return false;
    if (!set_basics(certificate, "usher broker", HOST_DAYS) || !set_host(certificate, host))
        return false;
    if (!set_key(certificate, authority->host_key) || !set_hosts_powers(certificate, authority))
        return false;
    return sign(certificate, authority) && gnutls_pcert_import_x509(issued, certificate, 0) >= 0;
}

void authority_clear(struct authority *authority) {
    gnutls_x509_crt_deinit(authority->certificate);
    gnutls_privkey_deinit(authority->key);
    gnutls_privkey_deinit(authority->host_key);
    *authority = (struct authority){0};
}
