/* The network decisions that `expect` cannot reach. Nothing here opens a socket. */
#include "compiler/network.h"
#include "tests/policy/support.h"

static struct net_target target_of(const char *text)
{
    struct net_target target;

    assert_int_equal(net_target_parse(text, 0, &target), 0);
    return target;
}

static struct net_address address_of(const char *text)
{
    struct net_address address;

    assert_int_equal(net_address_parse(text, &address), 0);
    return address;
}

static enum verdict dial(const struct policy *policy, const char *name, const char *text,
                         bool pinned)
{
    struct net_target target = target_of(name);
    struct net_address address = address_of(text);

    return policy_decide_dial(policy, &target, &address, pinned, UINT32_MAX, NULL);
}

static enum verdict request(const struct policy *policy, const char *method, const char *host,
                            const char *path)
{
    struct net_target target = target_of(host);

    return policy_decide_http(policy, &(struct http_query){ &target, NET_HTTPS, method, path, 0 },
                              NULL);
}

static unsigned inspection(const struct policy *policy, const char *host)
{
    struct net_target target = target_of(host);

    return policy_inspection(policy, &target);
}

static void test_names_have_one_spelling(void **state)
{
    char name[NET_NAME_SIZE];

    (void)state;
    assert_int_equal(net_name_normalise("_A.1e.Test.", name), 0);
    assert_string_equal(name, "_a.1e.test");
    for (const char *const *bad =
             STRINGS("", ".", "a..b", "a.test..", "127.1", "0x7f.0.0.1", "0X7F", "2130706433",
                     "1.2.3.4.", "é.test", "a b", "*.test", "a/b");
         *bad; bad++)
        assert_int_equal(net_name_normalise(*bad, name), -EINVAL);
}

static void test_a_name_cannot_lead_inwards(void **state)
{
    cleanup_policy struct policy *policy = load("allow connect \"*\" \"0.0.0.0/0\" \"::/0\"");

    (void)state;
    for (const char *const *inner =
             STRINGS("127.0.0.1", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.1.1",
                     "100.64.0.1", "0.0.0.0", "224.0.0.1", "255.255.255.255", "::", "::1",
                     "fe80::1", "fd00::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1",
                     "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001::f5ff:fffe");
         *inner; inner++) {
        assert_int_equal(dial(policy, "a.test:1", *inner, false), VERDICT_DENY);
        assert_int_equal(dial(policy, "a.test:1", *inner, true), VERDICT_ALLOW);
    }
    for (const char *const *outer = STRINGS("192.0.2.1", "172.32.0.1", "100.128.0.1", "2001:db8::1",
                                            "64:ff9b::192.0.2.1", "2002:c000:201::");
         *outer; outer++)
        assert_int_equal(dial(policy, "a.test:1", *outer, false), VERDICT_ALLOW);
    assert_int_equal(dial(policy, "localhost:1", "::1", false), VERDICT_ALLOW);
    assert_int_equal(dial(policy, "localhost:1", "10.0.0.1", false), VERDICT_DENY);
}

static void test_address_rules_apply_when_dialling(void **state)
{
    cleanup_policy struct policy *policy =
        load("allow connect \"*.test\" except \"198.51.100.0/24\"\n"
             "allow connect \"10.0.0.0/8:5432\" allow http \"http://10.0.0.1/**\"\n"
             "deny connect \"203.0.113.0/24\" except \"own.test\"\n"
             "ask connect \"q.test\" \"192.0.2.9\"\n"
             "label l on connect \"192.0.2.8\" deny connect \"*\" except \"*.test\" when l",
             "allow connect \"*.test\" \"127.0.0.1\"");
    struct net_target target = target_of("a.test:1"), other = target_of("a.example:1");
    struct net_address labelled = address_of("192.0.2.8");

    (void)state;
    assert_int_equal(dial(policy, "a.test:5432", "10.0.0.1", false), VERDICT_ALLOW);
    assert_int_equal(dial(policy, "a.test:80", "10.0.0.1", false), VERDICT_DENY);
    assert_int_equal(dial(policy, "a.test:80", "127.0.0.1", false), VERDICT_DENY);
    assert_int_equal(dial(policy, "a.test:1", "198.51.100.1", false), VERDICT_DENY);
    assert_int_equal(dial(policy, "a.test:1", "203.0.113.1", true), VERDICT_DENY);
    assert_int_equal(dial(policy, "own.test:1", "203.0.113.1", false), VERDICT_ALLOW);
    assert_int_equal(dial(policy, "q.test:1", "192.0.2.1", false), VERDICT_ALLOW);
    assert_int_equal(dial(policy, "a.test:1", "192.0.2.9", false), VERDICT_ASK);
    assert_int_equal(policy_connect_labels(policy, &target, NULL, NULL), 0);
    assert_int_equal(policy_connect_labels(policy, &target, &labelled, NULL), 1);
    assert_int_equal(policy_connect_depends_on(policy, &target, NULL), 0);
    assert_int_equal(policy_connect_depends_on(policy, &other, NULL), 1);
}

static void test_only_reachable_names_are_looked_up(void **state)
{
    cleanup_policy struct policy *policy =
        load("allow connect \"a.test:1-9\" \"b.test:443\" allow http \"https://h.test/\"\n"
             "deny connect \"a.test:1-8\" \"b.test:443\" ask connect \"q.test\"\n"
             "label l on read \"/a\" deny connect \"h.test\" when l");

    (void)state;
    assert_int_equal(policy_decide_lookup(policy, "A.test.", 0, NULL), VERDICT_ALLOW);
    assert_int_equal(policy_decide_lookup(policy, "b.test", 0, NULL), VERDICT_DENY);
    assert_int_equal(policy_decide_lookup(policy, "x.a.test", 0, NULL), VERDICT_DENY);
    assert_int_equal(policy_decide_lookup(policy, "q.test", 0, NULL), VERDICT_ASK);
    assert_int_equal(policy_decide_lookup(policy, "h.test", 0, NULL), VERDICT_ALLOW);
    assert_int_equal(policy_decide_lookup(policy, "h.test", 1, NULL), VERDICT_DENY);
}

static void test_paths_have_one_normal_form(void **state)
{
    static const char *const cases[][2] = {
        { "/", "/" },
        { "/a/b/", "/a/b/" },
        { "//a///b?c//d", "/a/b" },
        { "/a/./b/..", "/a/" },
        { "/../..", "/" },
        { "/%2e%2E/%41%2f", "/A%2F" },
        { "/é\\", "/%C3%A9%5C" },
        { "/.../a.", "/.../a." },
        { "/%2541", "/%2541" },
        { "" },
        { "*" },
        { "/%" },
        { "/%4" },
        { "/%00" },
        { "/a b" },
        { "/a\r" },
        { "/a#b" },
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup_buf struct buf normal = { 0 };

        assert_int_equal(http_path_normalise(cases[i][0], &normal), cases[i][1] ? 0 : -EINVAL);
        assert_string_equal(buf_str(&normal), cases[i][1] ? cases[i][1] : "");
    }
}

static void test_later_policies_only_tighten_requests(void **state)
{
    cleanup_policy struct policy *denying =
        load("allow connect \"a.test\"", "deny http DELETE \"https://a.test/**\"");
    cleanup_policy struct policy *narrowing =
        load("allow connect \"a.test\" \"c.test\" allow http GET \"https://b.test/**\"",
             "allow http \"https://{a,b}.test/x\" allow connect \"b.test:8443\"");

    (void)state;
    assert_int_equal(request(denying, "GET", "a.test:443", "/"), VERDICT_ALLOW);
    assert_int_equal(request(denying, "delete", "a.test:443", "/"), VERDICT_DENY);
    assert_int_equal(request(narrowing, "PUT", "a.test:443", "/x"), VERDICT_ALLOW);
    assert_int_equal(request(narrowing, "PUT", "a.test:443", "/y"), VERDICT_DENY);
    assert_int_equal(request(narrowing, "GET", "b.test:443", "/x"), VERDICT_ALLOW);
    assert_int_equal(request(narrowing, "PUT", "b.test:443", "/x"), VERDICT_DENY);
    assert_int_equal(request(narrowing, "GET", "c.test:443", "/x"), VERDICT_DENY);
    assert_int_equal(inspection(narrowing, "b.test:8443"), NET_HTTP | NET_HTTPS);
}

static void test_only_some_hosts_are_inspected(void **state)
{
    cleanup_policy struct policy *closed = load("deny connect \"*\" allow connect \"unix:/a\"");
    cleanup_policy struct policy *policy = load(
        "allow connect \"*\" \"h.test:22\" allow http \"https://h.test/\"\n"
        "secret A for \"a.test\" secret B for \"b.test:443\" limit requests 5 to \"*.n.test\"");
    struct net_target b = target_of("b.test:443"), n = target_of("x.n.test:1");
    size_t count;

    (void)state;
    assert_false(policy_needs_proxy(closed) || policy_inspects(closed));
    assert_true(policy_needs_proxy(policy) && policy_inspects(policy));
    assert_int_equal(inspection(policy, "h.test:443"), NET_HTTPS);
    assert_int_equal(inspection(policy, "h.test:8443"), NET_HTTP | NET_HTTPS);
    assert_int_equal(inspection(policy, "h.test:22"), 0);
    assert_int_equal(inspection(policy, "b.test:443"), NET_HTTP | NET_HTTPS);
    assert_int_equal(inspection(policy, "b.test:22"), 0);
    assert_int_equal(inspection(policy, "x.n.test:1"), NET_HTTP | NET_HTTPS);

    const struct policy_secret *secrets = policy_secrets(policy, &count);
    assert_int_equal(count, 2);
    assert_false(policy_secret_is_for(policy, &secrets[0], &b));
    assert_true(policy_secret_is_for(policy, &secrets[1], &b));

    const struct limit *limit = policy_request_limits(policy, &count);
    assert_int_equal(limit->value, 5);
    assert_true(policy_request_limit_covers(policy, limit, &n));
    assert_false(policy_request_limit_covers(policy, limit, &b));
}

static void test_variables_are_literal_hosts(void **state)
{
    const char *const *text = STRINGS("allow http GET \"https://$H/**\" \"$U/**\"");
    cleanup_policy struct policy *policy =
        load_with(text, STRINGS("H=[::1]:8", "U=https://u.test/*"));

    (void)state;
    assert_int_equal(request(policy, "GET", "[::1]:8", "/a"), VERDICT_ALLOW);
    assert_int_equal(request(policy, "GET", "u.test:443", "/*/a"), VERDICT_ALLOW);
    assert_int_equal(request(policy, "GET", "u.test:443", "/x/a"), VERDICT_DENY);
    assert_refused(text, STRINGS("H=*", "U=https://u.test"), "literal text");
    assert_refused(text, STRINGS("H=a.test", "U=u.test"), "1.pol:1: cannot use \"u.test/**\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_names_have_one_spelling),
        scratch_test(test_a_name_cannot_lead_inwards),
        scratch_test(test_address_rules_apply_when_dialling),
        scratch_test(test_only_reachable_names_are_looked_up),
        scratch_test(test_paths_have_one_normal_form),
        scratch_test(test_later_policies_only_tighten_requests),
        scratch_test(test_only_some_hosts_are_inspected),
        scratch_test(test_variables_are_literal_hosts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
