const LAST = "release-notes/last-commit.txt";
const GIT = #{ "rev-parse": "cccccccccc\n", "rev-list": "bbbbbbbbbb\ncccccccccc\n", show: "Fix the door" };

fn release(options) {
    test::run("release_notes.rhai", #{
        vars: #{ webhook: "https://chat.example.com/hook" },
        env: #{ WEBHOOK_TOKEN: "t0ken" },
        now: date("2030-01-31"),
        process: |request| GIT[request.command[1]],
        model: "The door opens.",
        http: "ok",
        files: #{},
    } + options)
}

fn test_the_first_notes_cover_the_last_20_commits() {
    let run = release(#{});
    let notes = "# Changes of 2030-01-31\n\n- The door opens.\n- The door opens.\n";
    assert_eq(run.files["release-notes/2030-01-31-ccccccc.md"], notes);
    assert_eq(run.files[LAST], "cccccccccc");
    assert("-20" in run.calls[2].arguments.command);
    let post = run.calls.find(|made| made.name == "http.post").arguments;
    assert_eq([post.body.text, post.headers.Authorization], [notes, "Bearer t0ken"]);
}

fn test_with_no_commit_since_the_last_notes_nothing_is_posted() {
    let run = release(#{ files: #{ "release-notes/last-commit.txt": "aaa\n" }, process: ["aaa\n", ""] });
    assert_eq(run.value, "No new commits.");
    assert_eq(run.calls[-1].arguments.command[-1], "aaa..aaa");
}

fn test_after_a_failed_post_the_same_commits_come_again() {
    let run = release(#{ http: #{ status: 500 } });
    assert_eq(run.error.status, 500);
    assert(LAST !in run.files);
}

fn test_what_is_missing_is_named_before_anything_is_paid_for() {
    assert(release(#{ vars: #{}, model: [] }).error.message.starts_with("name the webhook"));
    assert_eq(release(#{ env: #{}, model: [] }).error.message, "set WEBHOOK_TOKEN");
    assert_eq(release(#{ process: #{ code: 128, stderr: "no repository" } }).error.message, "git failed: no repository");
}
