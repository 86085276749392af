// The guard's machine with a real spool of tiny blocks. In any order of writes, attaches,
// take-overs, deaths, a full spool and a full disk, the readers get each byte once, and then the
// end.
#include "unit/dice.h"
#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "usher/detach/spool.h"
#include "usher/guard/machine.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    BLOCK = 16,
    ORDERS = 1500,
    LONGEST_ORDER = 150,
};

struct scene {
    struct machine machine;
    struct allowance allowance;
    struct spool spool;
    int harness, reader; // the other ends of the spool's pipes
    long long written;
    long long saved; // what the backend has taken for good, and so where its successor begins
    bool is_told;
};

static struct {
    int full, failed;
    int reused, taken_over;
} seen;

static char byte_at(long long offset) {
    return (char)(offset % 251);
}

static void set_disk_size(rlim_t size) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void admit(struct scene *scene) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_true(spool_has(&scene->spool, scene->saved));
    spool_attach(&scene->spool, ends[1], scene->saved);
    scene->reader = ends[0];
    scene->is_told = false;
}

static void happen(struct scene *scene, enum event_kind kind) {
    struct actions actions;
    machine_step(&scene->machine, &(struct event){.kind = kind, .pid = 1, .now = 1}, &actions);
    for (const struct action *each = actions.items; each < actions.items + actions.count; each++) {
        if (each->kind == ACTION_DISMISS) {
            spool_detach(&scene->spool);
            close(scene->reader);
            scene->reader = -1;
            seen.taken_over += each->is_taken_over;
        }
        if (each->kind == ACTION_ADMIT)
            admit(scene);
        if (each->kind == ACTION_TELL_END)
            scene->is_told = true;
    }
}

static void begin(struct scene *scene) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    *scene = (struct scene){.machine = machine_begin(1, 0, 0), .harness = ends[1], .reader = -1};
    scene->machine.is_detached = true;
    scene->allowance = allowance_begin(memfd_create("locks", 0), "alice", 1 + roll(3));
    scene->spool = (struct spool){.source = ends[0],
                                  .file = memfd_create("spool", 0),
                                  .reader = -1,
                                  .block_size = BLOCK,
                                  .allowance = &scene->allowance};
    happen(scene, EVENT_FORKED);
    happen(scene, EVENT_EXECUTED);
}

static void end(struct scene *scene) {
    const int fds[] = {scene->harness,    scene->reader,       scene->spool.source,
                       scene->spool.file, scene->spool.reader, scene->allowance.folder};
    for (size_t i = 0; i < COUNT(fds); i++)
        cleanup_fd(&fds[i]);
    free(scene->allowance.held);
}

static void write_some(struct scene *scene) {
    char bytes[2 * BLOCK];
    size_t size = 1 + roll(sizeof bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(scene->written + (long long)i);
    if (scene->machine.phase == PHASE_RUNNING && write(scene->harness, bytes, size) > 0)
        scene->written += (long long)size;
}

static void read_some(struct scene *scene, size_t most) {
    char bytes[8 * BLOCK];
    ssize_t size = scene->reader < 0 ? 0 : read(scene->reader, bytes, most);
    for (ssize_t i = 0; i < size; i++)
        assert_int_equal(bytes[i], byte_at(scene->saved++));
}

// A real pipe holds less than a block. This one is kept from holding more.
static void serve(struct scene *scene, bool fills) {
    struct spool *spool = &scene->spool;
    if (fills)
        spool_fill(spool);
    else
        assert_true(spool_send(spool));
    while (scene->reader >= 0 && spool->sent - scene->saved > BLOCK)
        read_some(scene, 1);
    seen.full += spool->is_full && !spool->failure;
    seen.failed += spool->failure != 0;
    assert_true(spool->blocks <= SPOOL_LEAST_BLOCKS + scene->allowance.count);
    if (spool_is_sent(spool))
        happen(scene, EVENT_READER_HAS_ALL);
}

static void take_any_step(struct scene *scene) {
    static const enum event_kind events[] = {EVENT_READER_CAME, EVENT_READER_GONE};
    unsigned step = roll(40);
    if (step < 8)
        write_some(scene);
    else if (step < 28)
        serve(scene, step < 20);
    else if (step < 32)
        read_some(scene, 1 + roll(BLOCK));
    else if (step < 37)
        happen(scene, PICK(events));
    else if (step < 39)
        set_disk_size(one_in(2) ? roll(3 * (size_t)BLOCK) : RLIM_INFINITY);
    else if (one_in(3))
        happen(scene, one_in(2) ? EVENT_TREE_ENDED : EVENT_OUTPUT_DONE);
}

static void read_to_the_end(struct scene *scene) {
    set_disk_size(RLIM_INFINITY);
    happen(scene, EVENT_TREE_ENDED);
    happen(scene, EVENT_OUTPUT_DONE);
    happen(scene, EVENT_READER_CAME);
    for (long long steps = 0; !scene->is_told; steps++) {
        assert_true(steps < 10 + scene->written);
        serve(scene, steps % 2 == 0);
    }
    read_some(scene, 8 * (size_t)BLOCK);
    assert_int_equal(scene->saved, scene->written);
    happen(scene, EVENT_READER_DONE);
    assert_int_equal(scene->machine.phase, PHASE_OVER);
}

TEST(each_byte_is_read_once_in_every_order) {
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    for (int i = 0; i < ORDERS; i++) {
        struct scene scene;
        begin(&scene);
        for (unsigned left = roll(LONGEST_ORDER); left > 0; left--)
            take_any_step(&scene);
        read_to_the_end(&scene);
        seen.reused += scene.spool.start > 0;
        end(&scene);
    }
    assert_true(seen.full > 0 && seen.failed > 0 && seen.reused > 0 && seen.taken_over > 0);
}

// Or a failure could not be written to the log.
static int free_the_disk(__attribute__((unused)) void **state) {
    set_disk_size(RLIM_INFINITY);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_byte_is_read_once_in_every_order, free_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
