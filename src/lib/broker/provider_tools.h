// The ways in which a model call can have its provider reach other hosts for it.
#pragma once

// A set of them is these bits together.
enum provider_tool {
    PROVIDER_WEB_SEARCH = 1 << 0,
    PROVIDER_WEB_FETCH = 1 << 1,
    PROVIDER_URLS = 1 << 2, // a picture or a document that is given by its URL
    PROVIDER_MCP = 1 << 3,
    PROVIDER_CODE = 1 << 4,
    PROVIDER_OTHER = 1 << 5, // a tool of the provider's that usher does not know
};

// By its word in `provider_tools`, in any letter case; 0 for any other word.
unsigned provider_tool_by_name(const char *name);

// The word for the lowest bit of a set that is not empty.
const char *provider_tool_name(unsigned tools);
