//! `--attach`, `--clipboard` and piped stdin.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;

use super::{AGENT, PNG, agent};
use crate::examples::said;
use crate::support::model::{MockModel, text};
use crate::support::pty::Pty;
use crate::support::{Project, wait_until};

#[test]
fn files_are_told_apart_by_their_content() {
    let utf16: Vec<_> = "\u{feff}猫"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let project = Project::script("attachments")
        .file("a.png", "\u{feff}GIF89a is a format")
        .file("b.txt", PNG)
        .file("c", utf16);
    let args = [
        "main.rhai",
        "--attach",
        "a.png",
        "--attach",
        "b.txt",
        "--attach",
        "c",
    ];
    let image = BASE64.encode(PNG);
    let expected = json!([
        { "type": "text", "name": "a.png", "text": "GIF89a is a format" },
        { "type": "image", "name": "b.txt", "mime_type": "image/png", "data": image },
        { "type": "text", "name": "c", "text": "猫" },
    ]);
    assert_eq!(project.run(&args).json(), expected);
}

#[test]
fn what_cannot_be_attached_is_refused_with_the_cause() {
    let project = Project::script("[input, attachments]")
        .file("archive", b"PK\x03\x04\xff")
        .file("latin", b"caf\xe9")
        .file("folder/empty", "");
    let huge = std::fs::File::create(project.path("huge")).unwrap();
    huge.set_len(1 << 30).unwrap();
    for (file, cause) in [
        ("archive", "it is application/zip"),
        ("latin", "not UTF-8 text, an image or a PDF"),
        ("huge", "over the limit of 32 MiB"),
        ("folder", "cannot read folder"),
        ("folder/empty", "it is empty"),
        ("absent", "cannot read absent"),
    ] {
        project
            .run(&["main.rhai", "hi", "--attach", file])
            .exits(2)
            .stderr_has(cause);
    }
    project
        .shell("yes | mcp-run main.rhai")
        .exits(2)
        .stderr_has("stdin is over the limit");
}

#[test]
fn text_and_a_piped_image_reach_the_model() {
    let model = MockModel::replies([text("A dot.")]);
    let project = agent(&model).file("notes.txt", "Buy milk");
    project
        .pipe(PNG, &[AGENT, "What is it?", "--attach", "notes.txt"])
        .prints("A dot.\n");
    let sent = &said(&model.requests()[0], "user")[0];
    let image = format!("data:image/png;base64,{}", BASE64.encode(PNG));
    assert!(
        ["What is it?", "Buy milk", &image]
            .iter()
            .all(|part| sent.contains(part)),
        "{sent}"
    );
}

#[test]
fn attachments_go_with_the_first_turn_that_succeeds() {
    let script = r#"if input == "fail" { throw "no"; } attachments.len()"#;
    let project = Project::script(script).file("notes.txt", "hi");
    let ran = project.pipe(
        "fail\na\nb\n",
        &["main.rhai", "--chat", "--attach", "notes.txt"],
    );
    assert_eq!(ran.stdout, "1\n0\n");
}

#[test]
fn a_chat_attaches_files_to_its_next_message() {
    let project = Project::script(r#"`<${attachments.map(|file| file.text).join("+")}>`"#)
        .file("my notes.txt", "a")
        .file("user/it's.txt", "b");
    let mut pty = Pty::start(project.command(&["main.rhai", "--chat"]));
    pty.say("/attach my n").expect("cannot read my");
    pty.say("/attach my\t").expect("Attached my notes.txt");
    pty.say("/attach ~/it's.txt").say("go").expect("<a+b>");
    pty.say("/attach my notes.txt").say("go").expect("<a>");
    pty.say("go").expect("<>");
}

#[test]
#[cfg(target_os = "linux")]
fn no_desktop_is_a_clear_error() {
    let ran = Project::script("attachments").run(&["main.rhai", "--clipboard"]);
    ran.exits(2).stderr_has("cannot open the clipboard");
}

/// Stopped when it is dropped.
struct Helper(Child);

impl Drop for Helper {
    fn drop(&mut self) {
        let pid = nix::unistd::Pid::from_raw(self.0.id() as i32);
        let _ = nix::sys::signal::kill(pid, nix::sys::signal::Signal::SIGTERM);
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Xvfb and xclip"]
fn the_clipboard_gives_text_or_an_image() {
    let mut xvfb = Command::new("Xvfb");
    xvfb.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"]);
    let mut xvfb = Helper(xvfb.stdout(Stdio::piped()).spawn().unwrap());
    let display = BufReader::new(xvfb.0.stdout.take().unwrap()).lines().next();
    let display = format!(":{}", display.unwrap().unwrap());
    let project = Project::script("attachments[0]")
        .env("DISPLAY", display)
        .file("text", "copied 猫");
    let paste = || project.run(&["main.rhai", "--clipboard"]);
    paste().exits(2).stderr_has("neither text nor an image");

    let copy = |file: &str, target: &str| {
        let mut xclip = project.program("xclip");
        xclip.args(["-quiet", "-selection", "clipboard", "-t", target, file]);
        Helper(xclip.stderr(Stdio::null()).spawn().unwrap())
    };
    let _text = copy("text", "UTF8_STRING");
    wait_until("the text is pasted", || {
        paste().stdout.contains("copied 猫")
    });

    project
        .pipe("/paste\ngo\n", &["main.rhai", "--chat"])
        .stdout_has("copied 猫");

    let picture = image::RgbaImage::from_pixel(3, 2, image::Rgba([9, 8, 7, 255]));
    picture.save(project.path("image.png")).unwrap();
    let _image = copy("image.png", "image/png");
    wait_until("the image is pasted", || {
        paste().stdout.contains("image/png")
    });
    let png = BASE64
        .decode(paste().json()["data"].as_str().unwrap())
        .unwrap();
    assert_eq!(image::load_from_memory(&png).unwrap().to_rgba8(), picture);
}
