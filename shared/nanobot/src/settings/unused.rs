//! The keys that nothing has read, less those that only hold nanobot's default.

use serde_json::Value;

use crate::fields::{self, plain};
use crate::{CONFIG, Notes};

/// As `key=value`, wherever the key is. Any other key's default is false or empty.
const DEFAULTS: &str = "provider=auto provider=duckduckgo provider=openrouter temperature=0.1 \
    temperature=0.7 maxTokens=8192 contextWindowTokens=65536 contextWindowTokens=200000 \
    maxToolResultChars=16000 providerRetryMode=standard toolHintMaxLength=40 timezoneMode=auto \
    timezoneMode=manual botName=nanobot botIcon=🐈 idleCompactAfterMinutes=0 \
    idleCompactAfterMinutes=15 sessionTtlMinutes=0 idleCompactCheckIntervalSeconds=60 \
    maxMessages=120 consolidationRatio=0.5 memoryWindow=50 memoryWindow=100 maxBatchSize=20 \
    maxIterations=15 annotateLineAges=true sendProgress=true sendToolHints=true \
    sendToolHints=false showReasoning=true extractDocumentText=true sendMaxRetries=3 name=nanobot \
    reactEmoji=THUMBSUP reactEmoji=eyes reactEmoji=👀 doneEmoji=white_check_mark toolHintPrefix=🔧 \
    topicIsolation=true mode=socket mode=polling webhookPath=/slack/events webhookPath=/telegram \
    replyInThread=true includeThreadContext=true threadContextLimit=20 userTokenReadOnly=true \
    connectionPoolSize=32 poolTimeout=5 streamEditInterval=0.6 webhookListenHost=127.0.0.1 \
    webhookListenPort=8081 webhookMaxConnections=4 maxDurationSec=120 maxUploadMb=25 apiType=auto \
    host=127.0.0.1 host=0.0.0.0 port=8900 port=18790 timeout=30 timeout=60 timeout=120 \
    restartMode=auto intervalS=1800 keepRecentMessages=8 maxResults=5 useJinaReader=true \
    enable=true enable=false installTimeout=300 runTimeout=60 catalogTtlSeconds=3600 \
    defaultAspectRatio=1:1 defaultImageSize=1K maxImagesPerTurn=4 saveDir=generated \
    maxSessionMessagesPerMinute=6 webuiAllowLocalServiceAccess=true restrictToWorkspace=true \
    restrictToWorkspace=false intents=37377 readReceiptEmoji=👀 workingEmoji=🔧 workingEmojiDelay=2 \
    msgFormat=plain downloadChunkSize=262144 downloadMaxBytes=209715200 port=3978 \
    path=/api/messages validateInboundAuth=true refTtlDays=30 pruneWebChatRefs=true \
    pruneNonPersonalRefs=true refTouchIntervalS=300 syncStopGraceSeconds=2 maxMediaBytes=20971520 \
    maxConcurrentMediaDownloads=2 consentGranted=true consentGranted=false imapMailbox=INBOX \
    imapPort=993 imapUseSsl=true smtpPort=587 smtpUseTls=true autoReplyEnabled=true \
    pollIntervalSeconds=30 markSeen=true postActionIgnoreSkipped=true maxBodyChars=12000 \
    subjectPrefix=Re: verifyDkim=true verifySpf=true maxAttachmentSize=2000000 \
    maxAttachmentsPerEmail=5 socketPath=/socket.io socketReconnectDelayMs=1000 \
    socketMaxReconnectDelayMs=10000 socketConnectTimeoutMs=10000 refreshIntervalMs=30000 \
    watchTimeoutMs=25000 watchLimit=100 retryDelayMs=500 maxRetryAttempts=0 \
    replyDelayMode=non-mention replyDelayMs=120000";

pub(super) fn note(config: &Value, notes: &mut Notes) {
    let mut tables = vec![(String::new(), config)];
    while let Some((path, table)) = tables.pop() {
        let members = table.as_object().into_iter().flatten();
        let (inner, keys): (Vec<_>, Vec<_>) = members.partition(|(_, value)| value.is_object());
        let chosen = keys.into_iter().filter(|(key, value)| !is_default(key, value));
        let chosen = Vec::from_iter(chosen.map(|(key, _)| key.as_str())).join(", ");
        if !chosen.is_empty() {
            let place = if path.is_empty() { String::new() } else { format!("{path}: ") };
            let why = "Dormouse has no such setting, or none that takes that value";
            notes.leave(format!("{CONFIG}: {place}{chosen}"), why);
        }
        let below = |key| format!("{path}.{key}").trim_start_matches('.').to_owned();
        tables.extend(inner.into_iter().rev().map(|(key, value)| (below(key), value)));
    }
}

fn is_default(key: &str, value: &Value) -> bool {
    let defaults = DEFAULTS.split(' ').filter_map(|default| default.split_once('='));
    let defaults = defaults.filter(|(name, _)| plain(name) == plain(key));
    let defaults = Vec::from_iter(defaults.map(|(_, value)| value));
    let number = fields::number(value).map(|number| number.to_string());
    let written = number.or_else(|| fields::text(value)).unwrap_or_else(|| value.to_string());
    match written.as_str() {
        "null" | "\"\"" | "[]" => true,
        "false" if defaults.is_empty() => true,
        written => defaults.contains(&written),
    }
}
