use bytes::Bytes;
use dormouse_core::ports::{
    Child, ERASED_AT_ONCE, Expect, File, FileError, FilePath, FileVersion, Gathered, Gathering,
};
use futures::StreamExt;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::backends::FilesSubject as Files;

super::suite!(files on local, memory, aws: [
    any_bytes_under_any_name_come_back,
    a_file_over_the_limit_is_refused,
    folders_exist_only_through_their_files,
    a_put_happens_only_if_its_expectation_holds,
    one_of_many_racing_writers_wins,
    a_reader_never_sees_half_a_file,
    a_listing_is_in_byte_order_of_full_paths,
    a_listed_stamp_changes_with_the_content,
    a_listing_pages_past_a_thousand_files,
    a_folders_children_are_one_level_of_its_listing,
    a_gathering_gives_what_reads_and_a_listing_would,
    the_top_lists_each_folder_once_and_no_file,
    erasing_takes_all_that_it_names_and_no_neighbour,
]);

impl Files {
    fn path(&self, below: &str) -> FilePath {
        FilePath::new(format!("{}/{below}", self.name)).unwrap()
    }

    async fn write(
        &self,
        below: &str,
        text: &str,
        expect: Expect,
    ) -> Result<FileVersion, FileError> {
        self.put(&self.path(below), text.to_owned().into(), expect).await
    }

    async fn read(&self, below: &str) -> Option<String> {
        let file = self.get(&self.path(below), u64::MAX).await.unwrap()?;
        Some(String::from_utf8(file.bytes.into()).unwrap())
    }

    async fn names(&self, folder: &str, limit: usize) -> Vec<String> {
        let files = self.list(&self.path(folder), limit).await.unwrap();
        files.iter().map(|file| file.path.as_str()[self.name.len() + 1..].to_owned()).collect()
    }
}

async fn any_bytes_under_any_name_come_back(files: &Files) {
    let longest = "n".repeat(255);
    let names = ["empty", "a b+c%20&?#=<'\">", "日程/表 😀.md", ".hidden", "!a(3a)", &longest];
    for (index, name) in names.into_iter().enumerate() {
        let (path, bytes) =
            (files.path(&format!("{index}/{name}")), (0..=255).cycle().take(index * 300));
        let bytes = Bytes::from_iter(bytes);

        let version = files.put(&path, bytes.clone(), Expect::Any).await.unwrap();

        let listed = files.list(&files.path(&index.to_string()), 10).await.unwrap();
        assert_eq!((listed.len(), &listed[0].path, listed[0].size), (1, &path, bytes.len() as u64));
        assert!(
            listed[0].modified.duration_until(Timestamp::now()).abs()
                < SignedDuration::from_hours(1)
        );
        assert_eq!(files.get(&path, u64::MAX).await, Ok(Some(File { bytes, version })));
    }

    let at_the_top = FilePath::new(format!("{}.toml", files.name)).unwrap();
    files.put(&at_the_top, "top".into(), Expect::Absent).await.unwrap();
    assert_eq!(files.get(&at_the_top, 3).await.unwrap().unwrap().bytes, "top");
}

async fn a_file_over_the_limit_is_refused(files: &Files) {
    files.write("a", "12345", Expect::Any).await.unwrap();

    assert_eq!(
        files.get(&files.path("a"), 4).await,
        Err(FileError::TooLarge { size: 5, limit: 4 })
    );
    assert_eq!(files.get(&files.path("a"), 5).await.unwrap().unwrap().bytes, "12345");
}

async fn folders_exist_only_through_their_files(files: &Files) {
    assert_eq!(files.read("a/b/c").await, None);
    assert_eq!(files.names("a", 10).await, [""; 0]);
    files.delete(&files.path("a/b/c")).await.unwrap();
    files.write("a/b/c", "kept", Expect::Any).await.unwrap();

    for no_file in ["a", "a/b/c/d"] {
        assert_eq!(files.read(no_file).await, None);
        files.delete(&files.path(no_file)).await.unwrap();
    }
    assert_eq!(files.names("a/b/c", 10).await, [""; 0]);
    assert_eq!(files.read("a/b/c").await.unwrap(), "kept");

    files.delete(&files.path("a/b/c")).await.unwrap();
    assert_eq!(files.names("a", 10).await, [""; 0]);
    files.write("a", "now a file", Expect::Absent).await.unwrap();
}

async fn a_put_happens_only_if_its_expectation_holds(files: &Files) {
    let changed = Err(FileError::Changed);
    let first = files.write("a", "one", Expect::Absent).await.unwrap();
    assert_eq!(files.write("a", "two", Expect::Absent).await, changed);

    let second = files.write("a", "two", Expect::Version(first.clone())).await.unwrap();
    assert_eq!(files.write("a", "six", Expect::Version(first)).await, changed);
    assert_eq!(files.read("a").await.unwrap(), "two");

    files.delete(&files.path("a")).await.unwrap();
    for gone in ["a", "never/there"] {
        assert_eq!(files.write(gone, "six", Expect::Version(second.clone())).await, changed);
        assert_eq!(files.read(gone).await, None);
    }
    files.write("a", "ten", Expect::Absent).await.unwrap();
}

async fn one_of_many_racing_writers_wins(files: &Files) {
    let mut expect = Expect::Absent;
    for round in 0..3 {
        let texts: Vec<_> = (0..12).map(|writer| format!("{round} {writer}")).collect();
        let writes = texts.iter().map(|text| files.write("new/folder/a", text, expect.clone()));
        let outcomes = join_all(writes).await;

        let lost = outcomes.iter().filter(|outcome| **outcome == Err(FileError::Changed));
        assert_eq!(lost.count(), 11, "{outcomes:?}");
        let winner = outcomes.iter().position(Result::is_ok).unwrap();
        assert_eq!(files.read("new/folder/a").await.unwrap(), texts[winner]);
        expect = Expect::Version(outcomes[winner].clone().unwrap());
    }
}

async fn a_reader_never_sees_half_a_file(files: &Files) {
    let texts = ["a".repeat(200_000), "b".repeat(100_000)];
    files.write("in/a", &texts[1], Expect::Any).await.unwrap();

    for text in texts.iter().cycle().take(10) {
        let (written, ()) = tokio::join!(files.write("in/a", text, Expect::Any), async {
            for _ in 0..3 {
                assert!(texts.contains(&files.read("in/a").await.unwrap()));
                assert_eq!(files.names("in", 10).await, ["in/a"]);
            }
        });
        written.unwrap();
    }
}

async fn a_listing_is_in_byte_order_of_full_paths(files: &Files) {
    // `-` and `.` sort before `/`, and `0` after it.
    let inside =
        ["in/B", "in/a-1", "in/a.md", "in/a/b/c", "in/a/d", "in/a0", "in/\u{ff5e}", "in/😀"];
    for name in inside.iter().rev().chain(&["in.md", "in0/a", "inner/a"]) {
        files.write(name, "", Expect::Any).await.unwrap();
    }

    for limit in 0..=inside.len() + 1 {
        assert_eq!(files.names("in", limit).await, inside[..limit.min(inside.len())]);
    }
    assert_eq!(files.names("in/a", usize::MAX).await, inside[3..5]);

    let beyond_a = format!("in/a/{}", char::MAX);
    for (after, skipped) in [("in/B", 1), ("in/a/", 3), ("in/a/b/c", 4), (&beyond_a, 5), ("j", 8)] {
        let after = format!("{}/{after}", files.name);
        let listed = files.list_after(&files.path("in"), &after, 2).await.unwrap();
        let expected = inside.iter().skip(skipped).take(2).map(|name| files.path(name));
        assert!(listed.into_iter().map(|file| file.path).eq(expected), "after {after}");
    }
}

async fn a_listed_stamp_changes_with_the_content(files: &Files) {
    let stamp = async || files.list(&files.path("in"), 1).await.unwrap().remove(0).stamp;
    files.write("in/a", "one", Expect::Any).await.unwrap();
    let first = stamp().await;
    assert_eq!(stamp().await, first);
    files.write("in/a", "two", Expect::Any).await.unwrap();
    assert_ne!(stamp().await, first);
}

async fn a_listing_pages_past_a_thousand_files(files: &Files) {
    let names: Vec<_> = (0..1010).map(|n| format!("in/{}/{n:04}", n / 400)).collect();
    let write = async |name: &String| drop(files.write(name, "", Expect::Any).await.unwrap());
    futures::stream::iter(&names).for_each_concurrent(8, write).await;

    assert!(files.names("in", usize::MAX).await == names);
    assert!(files.names("in", 1005).await == names[..1005]);
}

async fn a_folders_children_are_one_level_of_its_listing(files: &Files) {
    for name in ["d/a/1", "d/a/deep/2", "d/a.txt", "d/b", "d/gone/3", "d/日程/4", "dd/5"] {
        files.write(name, "text", Expect::Any).await.unwrap();
    }
    files.delete(&files.path("d/gone/3")).await.unwrap();
    let children = async |folder, limit| -> Vec<String> {
        let children = files.children(&files.path(folder), limit).await.unwrap();
        let shown = |child: &Child| match child {
            Child::File(file) => format!("{} {}", file.path.name(), file.size),
            Child::Folder(path) => format!("{}/", path.name()),
        };
        children.iter().map(shown).collect()
    };

    assert_eq!(children("d", 9).await, ["a.txt 4", "a/", "b 4", "日程/"]);
    assert_eq!(children("d", 2).await, ["a.txt 4", "a/"]);
    assert_eq!(children("d/a", 9).await, ["1 4", "deep/"]);
    for no_folder in ["d/b", "d/gone", "e"] {
        assert_eq!(children(no_folder, 9).await, [""; 0]);
    }
}

async fn erasing_takes_all_that_it_names_and_no_neighbour(files: &Files) {
    let neighbours = ["x/a.md.bak", "x/a.md2/b", "x/d2/b"];
    for name in ["x/a.md", "x/a.md", "x/d/deep/b", "x/d/gone"].into_iter().chain(neighbours) {
        files.write(name, "text", Expect::Any).await.unwrap();
    }
    files.delete(&files.path("x/d/gone")).await.unwrap();
    let many = futures::stream::iter(0..=ERASED_AT_ONCE);
    let write = |number| async move {
        files.write(&format!("x/d/{number}"), "", Expect::Any).await.unwrap();
    };
    many.for_each_concurrent(8, write).await;

    let (file, folder) = (files.path("x/a.md"), files.path("x/d"));
    assert_eq!([files.erase(&file).await, files.erase(&file).await], [Ok(true), Ok(false)]);
    for expected in [true, true, false] {
        assert_eq!(files.erase_below(&folder).await, Ok(expected));
    }
    assert_eq!(files.names("x", 10).await, neighbours);
}

async fn the_top_lists_each_folder_once_and_no_file(files: &Files) {
    let name = &files.name;
    for path in
        [format!("{name}/a"), format!("{name}/b/c"), format!("{name}-2/d"), format!("{name}.txt")]
    {
        files.put(&FilePath::new(path).unwrap(), Bytes::new(), Expect::Any).await.unwrap();
    }
    let top = files.top_folders().await.unwrap();
    let ours = top.iter().map(FilePath::as_str).filter(|folder| folder.starts_with(name));
    assert_eq!(Vec::from_iter(ours), [name, &format!("{name}-2")]);
}

async fn a_gathering_gives_what_reads_and_a_listing_would(files: &Files) {
    let wanted = Gathering {
        folder: FilePath::new(&*files.name).unwrap(),
        files: ["B.md", "D.md", "notes/N.md"].map(|name| files.path(name)).into(),
        max_bytes: 5,
        listed: files.path("skills"),
        limit: 2,
    };
    let agrees = async |when: &str| {
        let apart = Gathered {
            files: join_all(wanted.files.iter().map(|path| files.get(path, 5))).await,
            listing: files.list(&wanted.listed, 2).await,
        };
        // The second may come from what the first kept.
        assert_eq!(files.gather(&wanted).await, apart, "{when}");
        assert_eq!(files.gather(&wanted).await, apart, "{when}, again");
    };
    agrees("with no folder").await;
    // Files that come after all that is wanted, then among it, then in the top level too.
    for crowd in [None, Some("zoo/"), Some("attachments/"), Some("C")] {
        let names = crowd.iter().flat_map(|start| (0..260).map(move |n| format!("{start}{n}")));
        let put = async |name: String| drop(files.write(&name, "", Expect::Any).await.unwrap());
        futures::stream::iter(names).for_each_concurrent(8, put).await;
        for text in ["one", "two", "too long"] {
            for name in ["B.md", "D.md", "notes/N.md", "skills.md", &format!("skills/{text}/S")] {
                files.write(name, text, Expect::Any).await.unwrap();
            }
            agrees(&format!("{text} beside {crowd:?}")).await;
        }
        for path in &wanted.files {
            files.delete(path).await.unwrap();
        }
        agrees(&format!("deleted beside {crowd:?}")).await;
    }
}
