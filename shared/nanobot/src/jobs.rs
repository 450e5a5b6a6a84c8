//! `cron/jobs.json`, with the edits that wait in `action.jsonl`.

use dormouse_core::ids::Scope;
use dormouse_core::import::{Heir, Job, Timing};
use dormouse_core::mailbox::Mailbox;
use dormouse_core::text;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::Notes;
use crate::fields::{self, get, text_at};
use crate::folder::Folder;
use crate::places::{self, Place, Places};

const JOBS: &str = "cron/jobs.json";
const ACTIONS: &str = "cron/action.jsonl";
const WHOSE: &str = "nanobot did not keep whose it is; ask for it again in that chat";
const TERMINAL: &str = "direct";

pub(crate) fn read(
    home: &Folder,
    workspace: Option<&Folder>,
    places: &mut Places,
    zone: &TimeZone,
    notes: &mut Notes,
) -> Vec<Job> {
    let folder = workspace.filter(|it| it.has(JOBS) || it.has(ACTIONS)).unwrap_or(home);
    if folder.path() != home.path() && home.has(JOBS) {
        notes.leave(home.name(JOBS), "nanobot has a newer list in its workspace");
    }
    let mut jobs = Vec::new();
    for written in stored(folder, notes) {
        // Dream and the heartbeat, which we have too.
        if text_at(&written, "payload.kind").is_some_and(|kind| kind == "system_event") {
            continue;
        }
        let job = convert(&written, places, zone).and_then(|job| with_maker(job, places, notes));
        match job {
            Ok(job) => jobs.push(job),
            Err(why) => {
                let [id, text] = ["id", "payload.message"].map(|path| text_at(&written, path));
                notes.leave(name(&id.unwrap_or_default(), &text.unwrap_or_default()), why);
            }
        }
    }
    jobs
}

/// For a note.
pub fn name(id: &str, message: &str) -> String {
    format!("The job {} ({})", text::one_line(id, 32), text::one_line(message, 60))
}

fn stored(folder: &Folder, notes: &mut Notes) -> Vec<Value> {
    let file = folder.json(JOBS, notes);
    let listed = file.as_ref().and_then(|file| get(file, "jobs")?.as_array());
    if file.is_some() && listed.is_none() {
        notes.leave(folder.name(JOBS), "it has no list called `jobs`");
    }
    let (mut jobs, mut damaged) = (listed.cloned().unwrap_or_default(), Vec::new());
    for (number, row) in folder.rows(ACTIONS, notes) {
        let id = text_at(&row, "params.id").or_else(|| text_at(&row, "params.job_id"));
        match text_at(&row, "action").filter(|_| id.is_some()) {
            Some(action) => {
                jobs.retain(|job| text_at(job, "id") != id);
                jobs.extend(get(&row, "params").filter(|_| action != "del").cloned());
            }
            None => damaged.push(number),
        }
    }
    folder.note_damage(ACTIONS, &damaged, notes);
    jobs
}

fn convert(written: &Value, places: &mut Places, zone: &TimeZone) -> Result<Job, String> {
    let number = |path| get(written, path).and_then(fields::number);
    let time = |path| number(path).and_then(|it| Timestamp::from_millisecond(it).ok());
    let timing = match text_at(written, "schedule.kind").as_deref() {
        Some("at") => time("schedule.atMs").map(Timing::At),
        Some("cron") => text_at(written, "schedule.expr").map(Timing::Cron),
        Some("every") => number("schedule.everyMs").map(|every| Timing::Every {
            seconds: every / 1000,
            anchor: time("state.nextRunAtMs"),
        }),
        _ => None,
    };
    let timing = timing.ok_or("its schedule cannot be read")?;
    let zone = match text_at(written, "schedule.tz") {
        Some(name) => TimeZone::get(&name).map_err(|_| "its time zone is unknown")?,
        None if places.lacks_config && matches!(timing, Timing::Cron(_)) => {
            return Err(places::NEEDS_CONFIG.to_owned());
        }
        None => zone.clone(),
    };
    let id = text_at(written, "id").ok_or("it has no id")?;
    let text = text_at(written, "payload.message").ok_or("it has no message")?;
    let Place { session, scope, sender: maker, .. } = origin(written, places)?;
    let paused = get(written, "enabled").is_some_and(|it| fields::flag(it) != Some(true));
    Ok(Job { id, session, scope, maker, text, timing, zone, paused })
}

/// A job runs with its maker's rights, so it needs one who is heard, and a stand-in needs consent.
fn with_maker(mut job: Job, places: &Places, notes: &mut Notes) -> Result<Job, String> {
    if let Scope::Group { channel, .. } = &job.scope
        && job.maker.id == places::unknown_in(&job.scope)
    {
        let stand_in = format!("{channel}:{}", places.heard_on(channel).last().ok_or(WHOSE)?);
        notes.advise(format!(
            "{} is paused, as nanobot did not keep who made it. Resumed in its group, it runs \
             with the rights of {stand_in}.",
            name(&job.id, &job.text)
        ));
        (job.maker, job.paused) = (places::guest(stand_in), true);
    }
    Ok(job)
}

/// `deliver` is not read: since 0.3 it is false for jobs that do deliver.
fn origin(written: &Value, places: &mut Places) -> Result<Place, String> {
    let either = |new: &str, old: &str| {
        [new, old].into_iter().find_map(|path| text_at(written, &format!("payload.{path}")))
    };
    let about = |path| either(&format!("originMetadata.{path}"), &format!("channelMeta.{path}"));
    let route = either("originChannel", "channel").zip(either("originChatId", "to"));
    let Some((theirs, chat)) = route else { return places::owners(Mailbox::CHANNEL, TERMINAL) };
    let channel = places::channel_name(&theirs);
    let maker = about("slack.event.user").or_else(|| about("user_id"));
    if channel == "slack" && chat.starts_with('D') {
        places.slack_people.extend(maker.clone().map(|person| (chat.clone(), person)));
    }
    let chat_key = format!("{theirs}:{chat}");
    let in_thread = |key: &String| key.starts_with(&format!("{chat_key}:"));
    let thread = about("slack.thread_ts").or_else(|| about("message_thread_id"));
    let key = text_at(written, "payload.sessionKey").filter(in_thread);
    let key = key.or_else(|| Some(format!("{chat_key}:{}", thread?)));
    // What nanobot keeps of a Feishu thread is not its id.
    let key = key.filter(|_| !channel.starts_with("feishu")).unwrap_or(chat_key);
    let mut place = places.locate(&key)?;
    if place.heir == Heir::Whoever {
        return Err(WHOSE.to_owned());
    }
    if let Some(maker) = maker.filter(|_| matches!(place.scope, Scope::Group { .. })) {
        place.sender = places::guest(format!("{channel}:{maker}"));
    }
    Ok(place)
}

/// Once it is known whose it is: pauses a job that has no channel to wait for.
pub(crate) fn settle(job: &mut Job, notes: &mut Notes) {
    let channel = job.session.as_str().split(':').next().unwrap_or_default().to_owned();
    if places::is_supported(&channel) || job.maker.id.ends_with(":owner") {
        return;
    }
    job.paused = true;
    let lack = places::lack(&channel);
    match places::owners(Mailbox::CHANNEL, TERMINAL).ok().filter(|_| job.scope == Scope::Owner) {
        Some(terminal) => {
            (job.session, job.maker) = (terminal.session, terminal.sender);
            notes.advise(format!(
                "{lack}, so your jobs from there are paused, and answer in the terminal. Ask the \
                 agent to resume them, or to make them again elsewhere."
            ));
        }
        None => notes.advise(format!(
            "{lack}, so the jobs of {0} are paused. If they are yours, import again with \
             --owner {0}.",
            job.maker.id
        )),
    }
}
