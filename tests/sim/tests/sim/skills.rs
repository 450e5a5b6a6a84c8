use std::sync::Arc;

use async_trait::async_trait;
use dormouse_core::Toolbox;
use dormouse_core::ids::Scope;
use dormouse_core::ports::{
    Audience, Effect, FilePath, Files, Need, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use dormouse_sim::{Act, Hosting};
use serde_json::{Value, json};

use crate::bench::{Bench, assert_in_order};

fn skill(front: &str) -> String {
    format!("---\n{front}\n---\nThe steps.\n")
}

async fn prompt_of(bench: &Bench, person: &str) -> String {
    assert_eq!(bench.ask_in(person, person, "hello").await, "ok");
    bench.last_request().system
}

#[tokio::test(start_paused = true)]
async fn always_on_skills_are_inline_and_the_rest_an_index() {
    let bench = Bench::new(Hosting::Local);
    assert_eq!(bench.ask("/skill").await, "There are no skills.");
    bench.put_file("workspace/skills/units/SKILL.md", "---\nalways: true\n---\nUse metres.").await;
    bench.put_file("workspace/skills/tea/skill.md", skill("description: Brews `tea`.")).await;

    let prompt = prompt_of(&bench, "olive").await;
    assert!(prompt.contains("<skill path=\"skills/units/SKILL.md\">\nUse metres.\n</skill>"));
    assert!(prompt.ends_with("<skills>\nskills/tea/skill.md: Brews `tea`.\n</skills>"), "{prompt}");
    assert_eq!(
        bench.ask("/skill").await,
        "**Skills**\n- `tea` (this workspace): `Brews 'tea'.`\n- `units` (this workspace, always on)"
    );
    assert_eq!(bench.model.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_scope_wins_over_the_agent_and_the_agent_over_what_is_built_in() {
    let builtin = &[("skills/tea/SKILL.md", "---\ndescription: Black.\n---")];
    let bench = Bench::with(Hosting::Local, |world| world.agent.builtin = builtin);
    let tea_of = async |person| {
        let prompt = prompt_of(&bench, person).await;
        ["Black.", "Green.", "White."]
            .into_iter()
            .filter(|tea| prompt.contains(tea))
            .collect::<String>()
    };
    bench.put_file("workspace/skills/tea/notes.md", "No manifest here.").await;
    assert_eq!(tea_of("olive").await, "Black.");
    bench.put_file("agent/skills/tea/SKILL.md", skill("description: Green.")).await;
    assert_eq!(tea_of("olive").await, "Green.");
    bench.put_file("workspace/skills/tea/SKILL.md", skill("description: White.")).await;
    assert_eq!([tea_of("olive").await, tea_of("ann").await], ["White.", "Green."]);
    bench.put_file("workspace/skills/tea/SKILL.md", "\n").await;
    assert_eq!(tea_of("olive").await, "");
    bench.files.delete(&FilePath::new("workspace/skills/tea/SKILL.md").unwrap()).await.unwrap();
    assert_eq!(tea_of("olive").await, "Green.");
}

/// Offers Python, to owners.
struct Programs;

#[async_trait]
impl Tool for Programs {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({ "type": "object" });
        ToolSpec {
            name: "programs".into(),
            description: "Runs.".into(),
            parameters: parameters.into(),
        }
    }

    fn effect(&self) -> Effect {
        Effect::Once
    }

    fn audience(&self) -> Audience {
        Audience::Owners
    }

    fn meets(&self, need: Need<'_>, _: &Scope) -> bool {
        need == Need::Program("python3")
    }

    async fn run(&self, _: Value, _: &ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        unreachable!("no test calls it")
    }
}

#[tokio::test(start_paused = true)]
async fn requirements_are_judged_by_the_tools_of_whoever_asks() {
    let tools = Arc::new(Toolbox::new(vec![Arc::new(Programs)]));
    let bench = Bench::with(Hosting::Local, |world| world.agent.tools = tools);
    let plot = skill("always: true\nrequires: {anyBins: [R, python3]}");
    bench.put_file("agent/skills/plot/SKILL.md", plot).await;
    let bank = skill("description: Pays.\nrequires: {bins: [python3], env: [BANK]}");
    bench.put_file("agent/skills/bank/SKILL.md", bank).await;

    let owners = prompt_of(&bench, "olive").await;
    assert_in_order(&owners, &["The steps.", "(unavailable: needs the credential BANK): Pays."]);
    let others = prompt_of(&bench, "ann").await;
    assert!(others.contains("plot/SKILL.md (unavailable: needs the program R or python3)"));
    assert!(!others.contains("The steps."));
    let list = bench.ask_in("ann", "ann", "/skill").await;
    assert_in_order(&list, &["`bank` (agent-wide", "the program `python3`, the credential `BANK`"]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_skill_names_its_file_and_line_and_the_others_load() {
    let bench = Bench::new(Hosting::LAMBDA);
    for (path, content) in [
        ("a/SKILL.md", skill("description: Bad.\nalways: [")),
        ("b/SKILL.md", "x".repeat(1 << 20)),
        ("c/README.md", skill("description: Misnamed.")),
        ("chart/SKILL.md", skill("description: Draws charts. Note: PNG only")),
        (".git/config", String::new()),
    ] {
        bench.put_file(&format!("workspace/skills/{path}"), content).await;
    }
    let expected = [
        "skills/a/SKILL.md:3: ",
        "skills/b/SKILL.md: it is over 256 KiB",
        "skills/c/SKILL.md: its folder has no such file",
        "Draws charts. Note: PNG only",
    ];
    for listing in [prompt_of(&bench, "olive").await, bench.ask("/skill").await] {
        assert_in_order(&listing, &expected);
        assert!(!listing.contains(".git"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_skill_that_the_agent_writes_is_its_scopes_alone() {
    let bench = Bench::new(Hosting::Local);
    let content = skill("description: Packs bags.");
    bench.plan([Act::call([(
        "write_file",
        json!({"path": "skills/pack/SKILL.md", "content": content}),
    )])]);
    bench.ask_in("ann", "ann", "keep that").await;
    assert!(bench.shown().contains("the skill is valid"));

    assert!(prompt_of(&bench, "ann").await.contains("Packs bags."));
    assert!(!prompt_of(&bench, "olive").await.contains("Packs bags."));
}

#[tokio::test(start_paused = true)]
async fn a_warm_turn_makes_as_many_file_calls_with_fifty_skills_as_with_five() {
    let bench = Bench::new(Hosting::LAMBDA);
    let file_calls = async || {
        bench.chaos.start_trace();
        bench.ask("hello").await;
        let trace = bench.chaos.take_trace();
        let count = |words| trace.iter().filter(|event| event.contains(words)).count();
        (count("list files"), count("read agent/") + count("read workspace/"))
    };
    let (lists, reads) = file_calls().await;
    assert_eq!(lists, 2);
    for added in [0..5, 5..50, 0..1] {
        for n in added.clone() {
            let edition = skill(&format!("description: Of {}.", added.end));
            bench.put_file(&format!("workspace/skills/s{n}/SKILL.md"), edition).await;
        }
        assert_eq!(file_calls().await, (lists, reads + added.len()));
        assert_eq!(file_calls().await, (lists, reads));
    }
    assert!(bench.last_request().system.contains("s0/SKILL.md: Of 1."));
}

#[tokio::test(start_paused = true)]
async fn no_number_or_size_of_skills_crowds_out_the_chat() {
    let bench = Bench::with(Hosting::Local, |world| world.agent.settings.context_tokens = 16_000);
    for n in 0..12_000 {
        bench.put_file(&format!("workspace/skills/a/vendor/{n}"), "").await;
    }
    let long = format!("---\nalways: true\n---\n{}", "Word. ".repeat(4000));
    bench.put_file("workspace/skills/a/SKILL.md", long).await;
    for n in 0..600 {
        let wordy = skill(&format!("description: {}", "很".repeat(2000)));
        bench.put_file(&format!("workspace/skills/s{n:03}/SKILL.md"), wordy).await;
    }

    let prompt = prompt_of(&bench, "olive").await;
    assert_in_order(&prompt, &["a/SKILL.md (always applies: read it)", "s000", "there are more"]);
    assert!(prompt.len() < 8_000, "{}", prompt.len());
    assert!(bench.ask("/skill").await.ends_with("There are more than I can load."));
}
