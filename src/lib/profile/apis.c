#include "lib/profile/apis.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define URL_MARK "${BROKER_URL}"
#define TOKEN_MARK "${BROKER_TOKEN}"

static const char *const anthropic[] = {"ANTHROPIC_API_KEY",        "ANTHROPIC_AUTH_TOKEN",
                                        "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_BASE_URL",
                                        "CLAUDE_CODE_OAUTH_TOKEN",  NULL};
static const char *const openai[] = {"OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE",
                                     "CODEX_API_KEY",  "XAI_API_KEY",     NULL};
static const char *const gemini[] = {"GEMINI_API_KEY", "GOOGLE_API_KEY",
                                     "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_GEMINI_BASE_URL",
                                     NULL};

const char *const *api_variables(const char *api) {
    if (text_is(api, "anthropic"))
        return anthropic;
    if (text_is(api, "openai"))
        return openai;
    return text_is(api, "gemini") ? gemini : NULL;
}

static char *replace(const char *text, const char *mark, const char *value) {
    AUTO_FREE char *done = text_copy("");
    for (const char *at; (at = strstr(text, mark)); text = at + strlen(mark)) {
        AUTO_FREE char *before = done;
        done = text_format("%s%.*s%s", before, (int)(at - text), text, value);
    }
    return text_format("%s%s", done, text);
}

char *api_fill_in(const char *text, const char *url, const char *token) {
    AUTO_FREE char *with_url = replace(text, URL_MARK, url);
    return replace(with_url, TOKEN_MARK, token);
}

bool api_uses_token(const char *text) {
    return strstr(text, TOKEN_MARK) != NULL;
}
