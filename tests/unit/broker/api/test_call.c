#include "unit/unit.h"

#include "broker/api/call.h"
#include "broker/api/outreach.h"
#include "broker/api/parse.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

static struct call call;
static struct error error;

// `fields` go into a body that names a model. A ' stands for a ".
static bool accepts(const struct api *api, const char *fields) {
    AUTO_FREE char *body = text_format("{'model':'m'%s%s}", *fields ? "," : "", fields);
    for (char *quote = body; (quote = strchr(quote, '\''));)
        *quote = '"';
    call = (struct call){0};
    json_auto_t *request = parse_request(body, strlen(body));
    return call_inspect(api, api->routes, request, &call, &error);
}

struct example {
    const struct api *api;
    const char *fields;
};

static const struct example stored[] = {
    {&api_anthropic, "'container':'c'"},
    {&api_anthropic, "'thread':{'type':'continue','previous_message_id':'msg_x'}"},
    {&api_anthropic, "'container':{'skills':[{'skill_id':'s'}]}"},
    {&api_anthropic, "'messages':[{'content':[{'source':{'type':'file','file_id':'f'}}]}]"},
    {&api_anthropic, "'messages':[{'content':[{'content':[{'source':{'file\\u005fid':'f'}}]}]}]"},
    {&api_openai, "'previous_response_id':'r'"},
    {&api_openai, "'Previous_Response_ID':'r'"},
    {&api_openai, "'_previousResponseId':'r'"},
    {&api_openai, "'conversation':{'id':'c'}"},
    {&api_openai, "'prompt':{'id':'p'}"},
    {&api_openai, "'background':true"},
    {&api_openai, "'input':[{'type':'item_reference','id':'i'}]"},
    {&api_openai, "'input':[{'type':'item\\u005freference','id':'i'}]"},
    {&api_openai, "'input':[{'id':'i'}]"},
    {&api_openai, "'input':[{'type':'message','id':'i'}]"},
    {&api_openai, "'input':[{'role':'assistant','id':'i'}]"},
    {&api_openai, "'input':[{'type':null,'id':'i'}]"},
    {&api_openai, "'input':[{'type':'reasoning','id':'i','summary':[]}]"},
    {&api_openai, "'input':[{'type':'image_generation_call','id':'i'}]"},
    {&api_openai, "'input':[{'content':[{'type':'input_file','file_id':'f'}]}]"},
    {&api_openai, "'input':[{'output':[{'type':'input_image','file_id':'f'}]}]"},
    {&api_openai, "'tools':[{'type':'file_search','vector_store_ids':['v']}]"},
    {&api_openai, "'tools':[{'type':'code_interpreter','container':'c'}]"},
    {&api_openai, "'tools':[{'container':{'type':'auto','file_ids':['f']}}]"},
    {&api_openai, "'tools':[{'container':{'id':'c'}}]"},
    {&api_openai, "'input':[{'type':'reasoning','id':'i','content':[]}]"},
    {&api_openai, "'tools':[{'environment':{'container_id':'c'}}]"},
    {&api_gemini, "'cachedContent':'c'"},
    {&api_gemini, "'cached_content':'c'"},
    {&api_gemini, "'contents':[{'parts':[{'fileData':{'fileUri':'f'}}]}]"},
    {&api_gemini, "'contents':{'parts':{'file_data':{'file_uri':'f'}}}"},
    {&api_gemini, "'contents':[{'parts':[{'functionResponse':{'parts':[{'fileData':{}}]}}]}]"},
    {&api_gemini, "'tools':[{'fileSearch':{}}]"},
};

static const struct example innocent[] = {
    {&api_openai, "'conversation':false,'type':1"},
    {&api_anthropic, "'container':null,'system':'\\'file_id\\':\\'f\\' \\\\'"},
    {&api_anthropic, "'tools':[{'input_schema':{'properties':{'file_id':{},'container':{}}}}]"},
    {&api_anthropic, "'messages':[{'content':[{'type':'tool_use','input':{'file_id':'f'}}]}]"},
    {&api_anthropic, "'system':'cut \\ud83d','stop':['\\u0000'],'n':123456789012345678901234"},
    {&api_openai, "'background':false,'previous_response_id':null,'prompt_cache_key':'k'"},
    {&api_openai, "'tools':[{'parameters':{'properties':{'prompt':{},'background':{}}}}]"},
    {&api_openai, "'tools':[{'type':'image_generation','background':'auto'}]"},
    {&api_openai, "'text':{'format':{'schema':{'properties':{'conversation':{}}}}}"},
    {&api_openai, "'input':[{'type':'reasoning','id':'i','encrypted_content':'e'}]"},
    {&api_openai, "'input':[{'role':'assistant','id':'i','content':'c'}]"},
    {&api_openai, "'input':[{'type':'reasoning','id':'i','content':[{'text':'t'}]}]"},
    {&api_openai, "'tools':[{'type':'code_interpreter','container':{'type':'auto'}}]"},
    {&api_gemini, "'contents':[{'parts':[{'functionCall':{'args':{'fileData':1}}}]}]"},
    {&api_gemini, "'contents':[{'parts':[{'functionResponse':{'response':{'fileData':1}}}]}]"},
};

TEST(every_stored_object_is_refused) {
    for (size_t i = 0; i < COUNT(stored); i++) {
        if (accepts(stored[i].api, stored[i].fields))
            fail_msg("accepted %s", stored[i].fields);
        assert_contains(error.message, "stored with the provider");
    }
}

TEST(the_same_names_are_free_in_texts_and_in_a_tools_data) {
    for (size_t i = 0; i < COUNT(innocent); i++)
        if (!accepts(innocent[i].api, innocent[i].fields))
            fail_msg("%s: %s", innocent[i].fields, error.message);
}

static const struct {
    struct example example;
    unsigned needs;
} outreaches[] = {
    {{&api_anthropic, "'tools':[{'name':'Bash'},{'type':'custom'},{'type':'bash_20250124'}]"}, 0},
    {{&api_anthropic, "'tools':[{'type':'code_execution_20250825'},{'type':'advisor_20260301'}]"},
     0},
    {{&api_anthropic, "'tools':[{'input_schema':{'properties':{'tools':{'type':'array'}}}}]"}, 0},
    {{&api_anthropic, "'messages':[{'content':[{'input':{'image_url':'https://a'}}]}]"}, 0},
    {{&api_anthropic, "'messages':[{'content':[{'citations':[{'url':'https://a'}]}]}]"}, 0},
    {{&api_anthropic, "'messages':[{'content':[{'type':'search_result','source':'https://a'}]}]"},
     0},
    {{&api_anthropic, "'mcp_servers':[]"}, 0},
    {{&api_anthropic, "'tools':[{'type':'web_search_20250305'}]"}, PROVIDER_WEB_SEARCH},
    {{&api_anthropic, "'Tools':[{'TYPE':'web\\u005ffetch_20250910'}]"}, PROVIDER_WEB_FETCH},
    {{&api_anthropic, "'messages':[{'tool':{'definition':{'type':'web_fetch_20260209'}}}]"},
     PROVIDER_WEB_FETCH},
    {{&api_anthropic, "'mcp_servers':[{'type':'url','url':'https://a'}]"}, PROVIDER_MCP},
    {{&api_anthropic, "'messages':[{'content':[{'source':{'type':'url','url':'https://a'}}]}]"},
     PROVIDER_URLS},
    {{&api_anthropic, "'tools':[{'type':'code_execution_20990101'}]"}, PROVIDER_CODE},
    {{&api_anthropic, "'tools':[{'type':'email_20990101'}]"}, PROVIDER_OTHER},
    {{&api_anthropic, "'tools':[{'type':['custom']}]"}, PROVIDER_OTHER},
    {{&api_openai, "'tools':[{'type':'namespace','tools':[{'type':'function'}]}]"}, 0},
    {{&api_openai,
      "'tools':[{'type':'shell','environment':{'network_policy':{'type':'disabled'}}}]"},
     0},
    {{&api_openai, "'input':[{'content':[{'image_url':'data:image/png;base64,AA'}]}]"}, 0},
    {{&api_openai, "'input':[{'content':[{'file_data':'AAAA'}]}]"}, 0},
    {{&api_openai, "'tools':[{'type':'web_search','external_web_access':false}]"},
     PROVIDER_WEB_SEARCH},
    {{&api_openai, "'input':[{'type':'additional_tools','tools':[{'type':'x_search'}]}]"},
     PROVIDER_WEB_SEARCH},
    {{&api_openai, "'search_parameters':{}"}, PROVIDER_WEB_SEARCH},
    {{&api_openai, "'tools':[{'type':'namespace','tools':[{'type':'mcp'}]}]"}, PROVIDER_MCP},
    {{&api_openai, "'input':[{'output':[{'image_url':' HTTPS://a'}]}]"}, PROVIDER_URLS},
    {{&api_openai, "'input':[{'content':[{'image_url':{'url':'https://a'}}]}]"}, PROVIDER_URLS},
    {{&api_openai, "'input':[{'content':[{'file_url':'https://a'}]}]"}, PROVIDER_URLS},
    {{&api_openai, "'input':[{'content':[{'file_data':'https://a'}]}]"}, PROVIDER_URLS},
    {{&api_openai,
      "'tools':[{'type':'shell','environment':{'network_policy':{'type':'allowlist'}}}]"},
     PROVIDER_CODE},
    {{&api_openai, "'tools':[{'type':'function_x'}]"}, PROVIDER_OTHER},
    {{&api_openai, "'plugins':[{'id':'web'}]"}, PROVIDER_OTHER},
    {{&api_gemini, "'tools':[{'function_declarations':[{'name':'a'}],'codeExecution':{}}]"}, 0},
    {{&api_gemini, "'tools':[{'googleSearch':{}}]"}, PROVIDER_WEB_SEARCH},
    {{&api_gemini, "'tools':{'url_context':{}}"}, PROVIDER_WEB_FETCH},
    {{&api_gemini, "'tools':[{'functionDeclarations':[],'mcpServers':[{}]}]"}, PROVIDER_MCP},
    {{&api_gemini, "'tools':[{'googleMail':{}}]"}, PROVIDER_OTHER},
};

TEST(what_has_the_provider_reach_other_hosts_is_found) {
    for (size_t i = 0; i < COUNT(outreaches); i++) {
        const struct example *example = &outreaches[i].example;
        if (!accepts(example->api, example->fields) || call.provider_tools != outreaches[i].needs)
            fail_msg("%s needs %u", example->fields, call.provider_tools);
    }
    assert_int_equal(outreach_of_model("openai/gpt-5:online"), PROVIDER_WEB_SEARCH);
    assert_int_equal(outreach_of_model("nousresearch/hermes-4"), 0);
}

TEST(a_long_text_hides_nothing) {
    AUTO_FREE char *after = text_format("'system':'%0500d\\\\','container':'c'", 0);
    AUTO_FREE char *as_value = text_format("'container':'%0500d'", 0);
    assert_false(accepts(&api_anthropic, after));
    assert_false(accepts(&api_anthropic, as_value));
}

TEST(a_tools_data_hides_nothing) {
    assert_false(accepts(&api_anthropic, "'input':{'a':{'b':'{'}},'container':'c','z':{'y':'}'}"));
    assert_false(accepts(&api_anthropic, "'input':{/*{*/},'container':'c','z':{/*}*/}"));
    assert_false(accepts(&api_anthropic, "'input':{'a':{}"));
    assert_true(accepts(&api_anthropic, "'input' : {'a':[true,false,null,-1.5E+3]}"));
}

TEST(a_body_that_could_be_read_in_two_ways_is_refused) {
    static const char *const ambiguous[] = {
        "'model':'dear'",      "'Model':'dear'", "'max_tokens':1,'maxTokens':9",
        "'a':[{'b':1,'b':2}]", "'a':1}{'b':2",   "/* */'a':1",
        "'a':'open",           "'a\\u0000':1",
    };
    for (size_t i = 0; i < COUNT(ambiguous); i++)
        if (accepts(&api_anthropic, ambiguous[i]))
            fail_msg("accepted %s", ambiguous[i]);
    assert_false(accepts(&api_gemini, "'generationConfig':{},'generation_config':{}"));
    assert_false(
        accepts(&api_gemini, "'generationConfig':{'candidateCount':1,'candidate_count':2}"));
}

TEST(a_model_has_a_plain_name) {
    AUTO_FREE char *too_long = text_format("{\"model\":\"%0129d\"}", 0);
    const char *bodies[] = {"{}", "{\"model\":1}", "{\"model\":\"a\\u0000b\"}",
                            "{\"model\":\"a b\"}", too_long};
    for (size_t i = 0; i < COUNT(bodies); i++) {
        json_auto_t *request = parse_request(bodies[i], strlen(bodies[i]));
        assert_false(call_inspect(&api_openai, api_openai.routes, request, &call, &error));
        assert_contains(error.message, "name a model");
    }
}

static long long most_output(const struct api *api, const char *fields) {
    assert_true(accepts(api, fields));
    return call.most_output;
}

TEST(the_most_that_a_call_can_use) {
    assert_int_equal(most_output(&api_anthropic, "'max_tokens':50"), 50);
    assert_int_equal(most_output(&api_anthropic, "'metadata':{'max_tokens':1}"), 128000);
    assert_int_equal(most_output(&api_openai, "'max_output_tokens':1e30"), 256000);
    assert_int_equal(most_output(&api_openai, "'max_output_tokens':-1"), 256000);
    assert_int_equal(most_output(&api_openai, "'MaxOutputTokens':1"), 128000);
    assert_int_equal(
        most_output(&api_gemini, "'generation_config':{'maxOutputTokens':5,'candidate_count':3}"),
        15);
}

TEST(a_tool_cannot_hide_behind_escapes) {
    char escaped[256];
    char *end = escaped;
    for (const char *letter = "code_execution_20250825"; *letter; letter++)
        end += sprintf(end, "\\u%04x", (unsigned)*letter);
    AUTO_FREE char *tools = text_format("'tools':[{'type':'%s'}]", escaped);
    assert_true(accepts(&api_anthropic, tools));
    assert_int_equal(call.input.offered_tools, 1);
}

TEST(a_body_with_too_many_values_is_not_parsed) {
    size_t size = (size_t)2 * PARSE_MOST_VALUES;
    AUTO_FREE char *zeros = allocated(calloc(size + 1, 1));
    for (size_t i = 0; i < size; i++)
        zeros[i] = i % 2 ? ',' : '0';
    AUTO_FREE char *over = text_format("'a':[%s0]", zeros);
    AUTO_FREE char *under = text_format("'a':[%s0]", zeros + 20);
    assert_false(accepts(&api_anthropic, over));
    assert_contains(error.message, "500000 values");
    assert_true(accepts(&api_anthropic, under));
}

static struct input input_of(const struct api *api, const char *fields) {
    assert_true(accepts(api, fields));
    return call.input;
}

TEST(a_picture_is_not_counted_by_its_bytes) {
    static const struct example pictures[] = {
        {&api_anthropic,
         "'messages':[{'content':[{'type':'image','source':{'data':'%0400000d'}}]}]"},
        {&api_openai, "'input':[{'output':[{'type':'input_image','image_url':'data:%0400000d'}]}]"},
        {&api_gemini, "'contents':[{'inline_data':{'mime_type':'image/png','data':'%0400000d'}}]"},
    };
    for (size_t i = 0; i < COUNT(pictures); i++) {
        AUTO_FREE char *fields = text_format(pictures[i].fields, 0);
        struct input input = input_of(pictures[i].api, fields);
        assert_in_range(input.tokens, TOKENS_IN_PICTURE, TOKENS_IN_PICTURE + 20);
        assert_int_equal(input.unseen, 0);
    }
    const char *by_url = "'input':[{'type':'input_image','image_url':'https://a.example'}]";
    assert_int_equal(input_of(&api_openai, by_url).unseen, 1);
}

TEST(a_text_cannot_pass_for_a_picture_inside_a_tools_data) {
    AUTO_FREE char *fields =
        text_format("'messages':[{'input':{'type':'image','a':'%040000d'}}]", 0);
    assert_true(input_of(&api_anthropic, fields).tokens > 10000);
}

static bool begins_with(const struct input *later, const struct input *earlier) {
    const struct prefix *whole = &earlier->prefixes[earlier->prefix_count - 1];
    for (long long i = 0; i < later->prefix_count; i++)
        if (memcmp(later->prefixes[i].digest, whole->digest, sizeof whole->digest) == 0)
            return true;
    return false;
}

TEST(a_conversation_is_known_again_until_its_start_changes) {
    const struct input first = input_of(
        &api_anthropic,
        "'messages':[{'content':[{'type':'text','text':'a','cache_control':{'ttl':'1h'}}]}],"
        "'system':'s','metadata':{'turn':'1'}");
    const struct input next = input_of(
        &api_anthropic,
        "'messages':[{'content':'a'},{'content':'b'}],'system':'s','metadata':{'turn':'2'}");
    const struct input other =
        input_of(&api_anthropic, "'messages':[{'content':'a'},{'content':'b'}],'system':'t'");
    assert_true(begins_with(&next, &first));
    assert_false(begins_with(&other, &first));
}

TEST(no_part_of_a_tools_schema_can_change_unnoticed) {
    static const char *const others[] = {"'b':{'type':'text','n':1}", "'a':{'type':'null','n':1}",
                                         "'a':{'type':'text','n':2}"};
    const struct input first = input_of(&api_openai, "'tools':[{'a':{'type':'text','n':1}}]");
    for (size_t i = 0; i < COUNT(others); i++) {
        AUTO_FREE char *fields = text_format("'tools':[{%s}]", others[i]);
        const struct input other = input_of(&api_openai, fields);
        assert_false(begins_with(&other, &first));
    }
}

TEST(an_answer_may_be_deeper_than_its_request) {
    char text[1000] = "{\"a\":";
    char *end = strchr(text, '\0');
    memset(end, '[', 300);
    memset(end + 300, ']', 300);
    end[600] = '}';
    json_auto_t *answer = parse_answer(text, strlen(text));
    assert_non_null(answer);
    assert_null(parse_request(text, strlen(text)));
}

static bool routes(const char *target) {
    return call_route(&api_gemini, "POST", target, &call) != NULL;
}

TEST(a_target_is_a_route_exactly) {
    AUTO_FREE char *too_long = text_format("/v1beta/models/%0129d:generateContent", 0);
    assert_true(routes("/v1beta/models/m:generateContent"));
    assert_false(routes("/v1beta/tuning/m:generateContent"));
    assert_false(routes("/v1beta/models/m:batch"));
    assert_false(routes("/v1beta/models/:generateContent"));
    assert_false(routes(too_long));
    assert_null(call_route(&api_openai, "POST", "/v1/files", &call));
    assert_false(call_has_body(call_route(&api_openai, "GET", "/v1/models", &call)));
}

static void assert_unsound(struct call lie) {
    assert_false(call_is_sound(&lie));
}

#define ASSERT_UNSOUND(change)                                                                     \
    do {                                                                                           \
        struct call lie = call;                                                                    \
        lie.change;                                                                                \
        assert_unsound(lie);                                                                       \
    } while (0)

TEST(a_call_from_the_front_is_checked_in_every_field) {
    assert_true(accepts(&api_openai, "'input':'text'"));
    assert_true(call_is_sound(&call));
    ASSERT_UNSOUND(model[0] = '\n');
    ASSERT_UNSOUND(most_output = 0);
    ASSERT_UNSOUND(most_output = INT64_MAX);
    ASSERT_UNSOUND(input.tokens = INT64_MAX);
    ASSERT_UNSOUND(input.prefix_count = 0);
    ASSERT_UNSOUND(input.tokens = -1);
    memset(call.model, 'm', sizeof call.model);
    assert_unsound(call);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stored_object_is_refused),
        cmocka_unit_test(the_same_names_are_free_in_texts_and_in_a_tools_data),
        cmocka_unit_test(what_has_the_provider_reach_other_hosts_is_found),
        cmocka_unit_test(a_long_text_hides_nothing),
        cmocka_unit_test(a_tools_data_hides_nothing),
        cmocka_unit_test(a_body_that_could_be_read_in_two_ways_is_refused),
        cmocka_unit_test(a_model_has_a_plain_name),
        cmocka_unit_test(a_picture_is_not_counted_by_its_bytes),
        cmocka_unit_test(a_text_cannot_pass_for_a_picture_inside_a_tools_data),
        cmocka_unit_test(a_conversation_is_known_again_until_its_start_changes),
        cmocka_unit_test(no_part_of_a_tools_schema_can_change_unnoticed),
        cmocka_unit_test(an_answer_may_be_deeper_than_its_request),
        cmocka_unit_test(a_target_is_a_route_exactly),
        cmocka_unit_test(a_call_from_the_front_is_checked_in_every_field),
        cmocka_unit_test(the_most_that_a_call_can_use),
        cmocka_unit_test(a_tool_cannot_hide_behind_escapes),
        cmocka_unit_test(a_body_with_too_many_values_is_not_parsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
