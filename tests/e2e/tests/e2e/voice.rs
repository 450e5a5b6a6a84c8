//! Voice notes, on one machine and deployed. The emulator's own Transcribe makes up its transcripts.

use dormouse_e2e::{Bot, Kind, OWNER, eventually};
use dormouse_fakes::platform::{Post, UploadKind};
use dormouse_fakes::speech::audio;

async fn speak(bot: &Bot) -> Vec<String> {
    let post = Post::direct(OWNER, "").with(UploadKind::Voice, "", Some(audio::ogg(3)));
    bot.target.post(&bot.telegram, &post).await;
    bot.replies().await
}

#[tokio::test]
async fn a_stack_hears_an_ogg_note_with_no_key_or_setting_and_keeps_no_job() {
    let bot = Bot::start(Kind::Deployed).await;
    assert_eq!(speak(&bot).await, ["pong"]);

    let heard = bot.model.requests().remove(0).last_user_text();
    assert!(heard.contains("voice note in en-US") && heard.contains("mock transcript"), "{heard}");
    let (stack, target) = (bot.target.stack(), &bot.target);
    let cleared = async || {
        let chores = target.rows("chore#owner").await;
        chores.iter().all(|row| !row.key.sort.starts_with("voice#")).then_some(())
    };
    eventually("the job to be discarded", cleared).await;
    assert_eq!(stack.object_versions("transcribe/").await, 0);
    assert!(!target.log().contains("transcription job"), "{}", target.log());
    assert!(target.cli(&["usage"]).await.ok().contains("transcribe/standard"));
}

#[tokio::test]
async fn a_laptop_says_what_it_lacks() {
    let bot = Bot::start(Kind::Local).await;
    let replies = speak(&bot).await;
    assert!(replies[0].contains("[transcription]") && replies[1] == "pong", "{replies:?}");

    for (keys, code, told) in [
        ("", 0, "not transcribed; set model"),
        ("model = 'transcribe/standard'", 1, "needs a bucket"),
        ("bucket = 'mine'", 0, "transcribed by transcribe/standard"),
        ("bucket = 'mine'\nmodel = 'off'", 0, "not transcribed"),
        ("bucket = 'mine'\nlanguage = 'de'", 1, "with a region"),
        ("bucket = 's3://mine'", 1, "name alone"),
        ("language = 'German'", 1, "write a code"),
        ("model = 'whisper'", 1, "provider/model"),
        ("model = 'groq/whisper-large-v3'", 1, "GROQ_API_KEY"),
    ] {
        bot.target.configure(&format!("{}[transcription]\n{keys}\n", bot.config())).await;
        let ran = bot.target.cli(&["config", "check"]).await;
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.code == Some(code) && said.contains(told), "{keys}: {ran:?}");
    }
}
