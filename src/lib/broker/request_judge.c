#include "lib/broker/request_judge.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/url_path.h"

#define FETCH "git-upload-pack"
#define PUSH "git-receive-pack"
#define GIT_SUFFIX ".git"
#define LONGEST_METHOD 20

enum {
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_TOO_LONG = 414,
};

// What a request asks for.
enum need {
    NEED_READ,
    NEED_WRITE,
    NEED_PUSH,
    NEED_NEVER, // no key of a service allows it
};

struct question {
    const struct judged_request *request;
    char *path;
    char *query;      // with its "?", or empty
    char *repository; // for one of git's requests: its path, without ".git"
    enum need need;
    const char *objection; // for NEED_NEVER: what it is, and the way out
};

struct match {
    const struct service *service;
    size_t depth; // of the URL that fits
};

#define refuse(judgement, code, ...)                                                               \
    ((judgement)->status = (code),                                                                 \
     error_set(&(judgement)->refusal, ERROR_BROKER_REFUSED, __VA_ARGS__))

static void question_clear(struct question *question) {
    free(question->path);
    free(question->query);
    free(question->repository);
}

static size_t count_headers(const struct list *headers, const char *name, const char *value) {
    size_t count = 0;
    for (size_t i = 0; i + 1 < headers->count; i += 2)
        if (strcasecmp(headers->items[i], name) == 0 &&
            (!value || text_is(headers->items[i + 1], value)))
            count++;
    return count;
}

static bool names_other_host(const struct judged_request *request) {
    const struct list *headers = request->headers;
    unsigned usual_port = request->is_plain ? PORT_HTTP : PORT_HTTPS;
    struct host named;
    for (size_t i = 0; i + 1 < headers->count; i += 2) {
        if (strcasecmp(headers->items[i], "Host") != 0)
            continue;
        // Some clients leave out any port.
        if (!host_parse(headers->items[i + 1], usual_port, &named) ||
            !text_is(named.name, request->host->name))
            return true;
    }
    return false;
}

static bool is_method(const char *method) {
    size_t length = strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-");
    return length > 0 && length <= LONGEST_METHOD && !method[length];
}

static bool read_request(struct question *question, struct judgement *judgement) {
    const struct judged_request *request = question->request;
    const char *host = request->host->name;
    const char *fault;
    if (!is_method(request->method))
        return refuse(judgement, STATUS_BAD_REQUEST,
                      "the request to %s has no method in capitals; send one such as GET", host);
    if (strlen(request->target) > URL_MAX_TARGET)
        return refuse(judgement, STATUS_TOO_LONG, "the URL at %s is over 16 KiB; shorten it", host);
    if (names_other_host(request))
        return refuse(judgement, STATUS_FORBIDDEN,
                      "the request to %s names another host in its Host header; ask for that host "
                      "itself",
                      host);
    size_t length = strcspn(request->target, "?");
    question->path = url_path_parse(request->target, length, &fault);
    question->query = url_query_parse(request->target + length);
    if (!question->path)
        return refuse(judgement, STATUS_FORBIDDEN,
                      "the path at %s has %s, which servers read in different ways; spell it "
                      "plainly",
                      host, fault);
    return true;
}

static bool cut_ending(char *text, const char *ending) {
    size_t length = strlen(text);
    if (length < strlen(ending) || !text_is(text + length - strlen(ending), ending))
        return false;
    text[length - strlen(ending)] = '\0';
    return true;
}

// Whether it is one of the two requests that git makes for this program, spelled as git does.
static bool take_repository(struct question *question, const char *program) {
    const struct judged_request *request = question->request;
    AUTO_FREE char *query = text_format("?service=%s", program);
    AUTO_FREE char *ending = text_format("/%s", program);
    AUTO_FREE char *type = text_format("application/x-%s-request", program);
    AUTO_FREE char *path = text_copy(question->path);
    bool lists_refs = text_is(request->method, "GET") && !request->has_body &&
                      text_is(question->query, query) && cut_ending(path, "/info/refs");
    bool calls = text_is(request->method, "POST") && !*question->query &&
                 count_headers(request->headers, "Content-Type", NULL) == 1 &&
                 count_headers(request->headers, "Content-Type", type) == 1 &&
                 cut_ending(path, ending);
    if (!lists_refs && !calls)
        return false;
    cut_ending(path, GIT_SUFFIX);
    question->repository = text_copy(path);
    return true;
}

// git's oldest push writes a repository's files over WebDAV.
static bool is_in_repository(const char *path) {
    const char *inside = strcasestr(path, GIT_SUFFIX "/");
    return inside && !text_starts(inside, GIT_SUFFIX "/info/lfs/");
}

static const char *find_objection(const struct question *question, bool only_reads) {
    // The first two echo the key, and the others name a second URL in a header.
    static const char *const methods[] = {"TRACE", "TRACK", "CONNECT", "COPY", "MOVE"};
    AUTO_FREE char *path = url_decode(question->path);
    AUTO_FREE char *query = url_decode(question->query);
    for (size_t i = 0; i < COUNT(methods); i++)
        if (text_is(question->request->method, methods[i]))
            return "has a method that no service allows; use another";
    if (strcasestr(query, "?_method=") || strcasestr(query, "&_method="))
        return "names a second method in its query; send it with that method";
    if (only_reads)
        return NULL;
    if (strcasestr(path, PUSH) || strcasestr(query, PUSH) || is_in_repository(path))
        return "would change a repository, and is no push as git sends one; use git push";
    return NULL;
}

static void classify(struct question *question) {
    const struct judged_request *request = question->request;
    bool gets = text_is(request->method, "GET") || text_is(request->method, "HEAD");
    bool only_reads = gets && !request->has_body;
    if (take_repository(question, PUSH)) {
        question->need = NEED_PUSH;
        if (count_headers(request->headers, "Content-Encoding", NULL) > 0)
            question->objection = "is a compressed push, whose branches cannot be read; use git "
                                  "itself, which does not compress one";
    } else {
        if (take_repository(question, FETCH))
            only_reads = true;
        question->need = only_reads ? NEED_READ : NEED_WRITE;
        question->objection = find_objection(question, only_reads);
    }
    if (question->objection)
        question->need = NEED_NEVER;
}

static bool url_covers(const struct service_url *url, const struct question *question) {
    static const char *const spellings[] = {"", "/", GIT_SUFFIX, GIT_SUFFIX "/"};
    const struct judged_request *request = question->request;
    if (url->is_plain != request->is_plain || !host_equals(&url->host, request->host))
        return false;
    if (!question->repository)
        return url_path_covers(url->path, question->path);
    for (size_t i = 0; i < COUNT(spellings); i++) {
        AUTO_FREE char *path = text_format("%s%s", question->repository, spellings[i]);
        if (url_path_covers(url->path, path))
            return true;
    }
    return false;
}

// Two for each segment that it names, and one for each "*".
static size_t depth_of(const char *pattern) {
    size_t depth = 0;
    for (const char *at = pattern; (at = strchr(at, '/')) && at[1]; at++)
        depth += at[1] == '*' ? 1 : 2;
    return depth;
}

static void consider(const struct service *service, const struct service_url *url,
                     const struct question *question, struct match *best) {
    for (; url; url = url->next)
        if ((!best->service || depth_of(url->path) > best->depth) && url_covers(url, question))
            *best = (struct match){.service = service, .depth = depth_of(url->path)};
}

static const struct service *find_service(const struct permits *permits,
                                          const struct question *question, enum need need) {
    struct match best = {0};
    for (const struct service **each = permits->services; *each; each++) {
        const struct service *service = *each;
        if (need == NEED_READ || (need == NEED_PUSH && service->push.count > 0))
            consider(service, service->read, question, &best);
        if (need == NEED_READ || need == NEED_WRITE)
            consider(service, service->write, question, &best);
    }
    return best.service;
}

static void explain(const struct permits *permits, const struct question *question,
                    struct judgement *judgement) {
    static const char *const verbs[] = {
        [NEED_READ] = "read", [NEED_WRITE] = "write to", [NEED_PUSH] = "push to"};
    const struct judged_request *request = question->request;
    AUTO_FREE char *url =
        host_format_url(request->host, request->is_plain,
                        question->repository ? question->repository : question->path);
    judgement->status = STATUS_FORBIDDEN;
    if (question->need == NEED_NEVER)
        error_format(&judgement->refusal, ERROR_BROKER_REFUSED, "this %s to %.500s %s",
                     request->method, url, question->objection);
    else
        error_format(&judgement->refusal, ERROR_BROKER_REFUSED,
                     "%s may not %s %.500s; ask an admin to allow it in a service", permits->member,
                     verbs[question->need], url);
}

// A service on a host takes nothing away from what a tunnel allows on the rest of that host.
static void judge_uncovered(const struct permits *permits, const struct judged_request *request,
                            struct judgement *judgement) {
    const struct egress egress = egress_find_tunnel(permits, request->host);
    judgement->widest = egress.widest;
    if (egress.kind == EGRESS_TUNNEL)
        judgement->kind = JUDGED_ALLOWED;
}

static enum judgement_kind kind_of_allowed(const struct question *question) {
    if (!question->repository || !text_is(question->request->method, "POST"))
        return JUDGED_ALLOWED;
    return question->need == NEED_PUSH ? JUDGED_PUSH : JUDGED_FETCH;
}

struct judgement request_judge(const struct permits *permits,
                               const struct judged_request *request) {
    __attribute__((cleanup(question_clear))) struct question question = {.request = request};
    struct judgement judgement = {.kind = JUDGED_REFUSED, .widest = SCOPE_PRIVATE};
    if (!read_request(&question, &judgement))
        return judgement;
    classify(&question);
    judgement.service = find_service(permits, &question, question.need);
    if (judgement.service)
        judgement.kind = kind_of_allowed(&question);
    else
        judgement.service = find_service(permits, &question, NEED_READ);
    if (!judgement.service && question.need != NEED_NEVER)
        judge_uncovered(permits, request, &judgement);
    if (judgement.kind == JUDGED_REFUSED) {
        explain(permits, &question, &judgement);
        return judgement;
    }
    AUTO_FREE char *target = text_format("%s%s", question.path, question.query);
    judgement.url = host_format_url(request->host, request->is_plain, target);
    if (question.repository)
        judgement.repository =
            host_format_url(request->host, request->is_plain, question.repository);
    return judgement;
}

void judgement_clear(struct judgement *judgement) {
    free(judgement->url);
    free(judgement->repository);
    judgement->url = judgement->repository = NULL;
}
