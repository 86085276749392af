#include "unit/unit.h"

#include "broker/api/meter.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define MESSAGE_START                                                                              \
    "event: message_start\ndata: {'message':{'usage':{'input_tokens':1,'output_tokens':1,"         \
    "'cache_read_input_tokens':3,'cache_creation_input_tokens':9,"                                 \
    "'cache_creation':{'ephemeral_1h_input_tokens':5}}}}\n\n"

// A ' stands for a ".
static const struct answer {
    const struct api *api;
    bool is_stream;
    const char *text;
    struct tokens tokens;
} answers[] = {
    {&api_anthropic,
     true,
     MESSAGE_START ": a comment\n\n"
                   "data: {'delta':{'text':'\\'usage\\':{\\'output_tokens\\':99}'}}\n\n"
                   "data: {'usage':{'output_tokens':1}}\n\n"
                   "data:{'usage':\ndata: {'output_tokens':2,'input_tokens':null}}\n\n",
     {{1, 2, 3, 4, 5}}},
    {&api_anthropic,
     false,
     "{'content':[{'input':{'usage':{'input_tokens':99}}}],\n\n"
     "'usage':{'input_tokens':1,'output_tokens':2,'cache_creation_input_tokens':4}}",
     {{1, 2, 0, 4, 0}}},
    {&api_anthropic,
     false,
     "{'usage':{'input_tokens':1,'output_tokens':2,'iterations':[{'type':'compaction',"
     "'input_tokens':10,'output_tokens':20},{'input_tokens':1,'output_tokens':2}]}}",
     {{11, 22, 0, 0, 0}}},
    {&api_openai,
     true,
     "data: {'type':'response.created','response':{'usage':{'input_tokens':0}}}\n\n"
     "data: {'type':'response.incomplete','response':{'usage':{'input_tokens':4,"
     "'input_tokens_details':{'cached_tokens':3},'output_tokens':2}}}\n\ndata: [DONE]\n\n",
     {{1, 2, 3, 0, 0}}},
    {&api_gemini,
     true,
     "data: {'usageMetadata':{'promptTokenCount':4,'candidatesTokenCount':1}}\r\n\r\n"
     "data: {'usageMetadata':{'promptTokenCount':4,'cachedContentTokenCount':3,"
     "'toolUsePromptTokenCount':10,'candidatesTokenCount':2,'thoughtsTokenCount':20}}\r\n\r\n"
     "data: {'usageMetadata':{}}",
     {{11, 22, 3, 0, 0}}},
};

static void feed(struct meter *meter, const char *quoted, size_t step) {
    AUTO_FREE char *text = text_copy(quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    for (size_t at = 0; at < strlen(text); at += step)
        assert_true(meter_feed(meter, text + at, MIN(step, strlen(text) - at)));
}

TEST(usage_is_read_however_the_answer_is_cut) {
    for (const struct answer *answer = answers; answer < answers + COUNT(answers); answer++) {
        for (size_t step = 1; step <= strlen(answer->text); step++) {
            struct meter meter = {.api = answer->api, .is_stream = answer->is_stream};
            feed(&meter, answer->text, step);
            meter_finish(&meter);
            assert_int_equal(meter.progress, USAGE_FINAL);
            assert_memory_equal(&meter.tokens, &answer->tokens, sizeof meter.tokens);
            meter_clear(&meter);
        }
    }
}

TEST(an_estimate_keeps_what_is_known_and_stays_within_the_call) {
    const struct call call = {.likely_input = 70, .most_output = 500};
    struct meter meter = {.api = &api_anthropic, .is_stream = true};
    assert_int_equal(meter_estimate(&meter, &call, 0).of[TOKENS_INPUT], 70);
    feed(&meter, MESSAGE_START "data: {'type':'error'}\n\n", 1000);
    meter_finish(&meter);
    assert_int_equal(meter.progress, USAGE_BEGUN);
    assert_int_equal(meter_estimate(&meter, &call, 0).of[TOKENS_INPUT], 1);
    assert_int_equal(meter_estimate(&meter, &call, 2000).of[TOKENS_OUTPUT], 200);
    assert_int_equal(meter_estimate(&meter, &call, 60000).of[TOKENS_OUTPUT], 500);
    meter_clear(&meter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(usage_is_read_however_the_answer_is_cut),
        cmocka_unit_test(an_estimate_keeps_what_is_known_and_stays_within_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
