//! Notices about jobs, the heartbeat and triggers.

use super::{Language, literal};
use crate::store::job::{Run, RunKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ScheduleNotice {
    Late {
        due: String,
    },
    /// Its request for approval follows.
    Asks {
        run: Run,
        code: String,
    },
    Failed {
        run: Run,
    },
    Failing {
        run: Run,
        times: u32,
    },
    Costly {
        run: Run,
        limit: u32,
    },
    HeartbeatUnreadable {
        why: String,
    },
    /// `shared` in a group.
    TriggerMade {
        url: String,
        revoke: String,
        shared: bool,
    },
    TriggerUnsent,
    TriggerUsage,
    TriggerDenied,
    TriggerTooLong {
        limit: usize,
    },
    TooManyTriggers {
        limit: usize,
    },
    /// Each with whether it is paused.
    Triggers {
        listed: Vec<(Run, bool)>,
    },
    NoSuchTrigger,
    TriggersRevoked {
        count: usize,
    },
    TriggersResumed {
        count: usize,
    },
}

impl ScheduleNotice {
    pub(crate) fn text(&self, language: Language) -> String {
        match language {
            Language::English => self.english(),
            Language::Chinese => self.chinese(),
        }
    }

    fn english(&self) -> String {
        let name = |run: &Run| match run.kind {
            RunKind::Heartbeat => "The heartbeat".to_owned(),
            RunKind::Trigger => format!("The trigger {}", literal(&run.job)),
            _ => format!("The job {}", literal(&run.label)),
        };
        let way_back = |run: &Run| match run.kind {
            RunKind::Trigger => format!("`/trigger resume {}` starts it again.", run.job),
            _ => "Tell me to resume it when you want it back.".to_owned(),
        };
        match self {
            Self::Late { due } => format!("This reminder is late: it was due {}.", literal(due)),
            Self::Asks { run, code } => format!("{} is waiting for `/approve {code}` or `/deny {code}`.", name(run)),
            Self::Failed { run } => format!("{} failed.", name(run)),
            Self::Failing { run, times } => format!("{} has failed {times} times in a row, so I paused it. {}", name(run), way_back(run)),
            Self::Costly { run, limit } => format!("{} has used its {limit} tokens for a day (`schedules.daily_tokens`), so I paused it. {}", name(run), way_back(run)),
            Self::HeartbeatUnreadable { why } => format!("I paused the heartbeat, since I cannot read `HEARTBEAT.md`: {why}. Tell me to resume it once that is mended."),
            Self::TriggerMade { url, revoke, shared } => {
                let rights = if *shared { " Everyone here can see it, so it has no owner's rights." } else { "" };
                format!("A POST to this URL starts a turn in this chat:\n\n`{url}`\n\nKeep it secret; I cannot show it again.{rights} {revoke} ends it.")
            }
            Self::TriggerUnsent => "I could not be sure that the trigger's URL reached you, so I revoked it; send `/trigger` again.".into(),
            Self::TriggerUsage => "Use `/trigger`, `/trigger WHAT TO DO`, `/trigger list`, `/trigger revoke ID` or `/trigger resume ID`. The ID may be `all`.".into(),
            Self::TriggerDenied => "My owner's settings do not let you make a trigger.".into(),
            Self::TriggerTooLong { limit } => format!("A trigger's instruction may have {limit} characters at most."),
            Self::TooManyTriggers { limit } => format!("There are {limit} triggers, which is the limit; `/trigger list` shows them and `/trigger revoke ID` ends one."),
            Self::Triggers { listed } if listed.is_empty() => "There are no triggers.".into(),
            Self::Triggers { listed } => list(listed, "paused"),
            Self::NoSuchTrigger => "You have no such trigger; `/trigger list` shows them.".into(),
            Self::TriggersRevoked { count } => format!("Triggers revoked: {count}."),
            Self::TriggersResumed { count } => format!("Triggers resumed: {count}."),
        }
    }

    fn chinese(&self) -> String {
        let name = |run: &Run| match run.kind {
            RunKind::Heartbeat => "心跳检查".to_owned(),
            RunKind::Trigger => format!("触发器 {} ", literal(&run.job)),
            _ => format!("定时任务 {} ", literal(&run.label)),
        };
        let way_back = |run: &Run| match run.kind {
            RunKind::Trigger => format!("发送 `/trigger resume {}` 可以恢复。", run.job),
            _ => "需要时告诉我恢复即可。".to_owned(),
        };
        match self {
            Self::Late { due } => format!("这条提醒迟到了，原定时间是 {}。", literal(due)),
            Self::Asks { run, code } => format!("{}正在等待 `/approve {code}` 或 `/deny {code}`。", name(run)),
            Self::Failed { run } => format!("{}运行失败。", name(run)),
            Self::Failing { run, times } => format!("{}已连续失败 {times} 次，我已将它暂停。{}", name(run), way_back(run)),
            Self::Costly { run, limit } => format!("{}已用完一天 {limit} 个 token 的额度（`schedules.daily_tokens`），我已将它暂停。{}", name(run), way_back(run)),
            Self::HeartbeatUnreadable { why } => format!("无法读取 `HEARTBEAT.md`：{why}，心跳检查已暂停。修好后告诉我恢复即可。"),
            Self::TriggerMade { url, revoke, shared } => {
                let rights = if *shared { "群里所有人都能看到它，因此它没有所有者权限。" } else { "" };
                format!("向这个地址发送 POST 请求，就会在本对话中开始一轮处理：\n\n`{url}`\n\n请保密，它不会再次显示。{rights}发送 {revoke} 可以撤销。")
            }
            Self::TriggerUnsent => "无法确认触发器地址已送达，我已将它撤销，请重新发送 `/trigger`。".into(),
            Self::TriggerUsage => "用法：`/trigger`、`/trigger 要做的事`、`/trigger list`、`/trigger revoke ID` 或 `/trigger resume ID`。ID 可以写 `all`。".into(),
            Self::TriggerDenied => "所有者的设置不允许你创建触发器。".into(),
            Self::TriggerTooLong { limit } => format!("触发器的指令最多 {limit} 个字符。"),
            Self::TooManyTriggers { limit } => format!("已有 {limit} 个触发器，达到上限。`/trigger list` 可以查看，`/trigger revoke ID` 可以撤销。"),
            Self::Triggers { listed } if listed.is_empty() => "没有触发器。".into(),
            Self::Triggers { listed } => list(listed, "已暂停"),
            Self::NoSuchTrigger => "你没有这个触发器，发送 `/trigger list` 查看。".into(),
            Self::TriggersRevoked { count } => format!("已撤销 {count} 个触发器。"),
            Self::TriggersResumed { count } => format!("已恢复 {count} 个触发器。"),
        }
    }
}

fn list(listed: &[(Run, bool)], paused: &str) -> String {
    let line = |(run, is_paused): &(Run, bool)| {
        let label = (!run.label.is_empty()).then(|| literal(&run.label));
        let parts = [Some(literal(&run.job)), label, is_paused.then(|| format!("({paused})"))];
        format!("- {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    };
    listed.iter().map(line).collect::<Vec<_>>().join("\n")
}
