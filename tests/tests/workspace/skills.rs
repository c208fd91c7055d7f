//! Pulling skills through the library.

use std::sync::Arc;

use pegboard::ServerSpec;
use pegboard::adapters::MemorySkills;
use pegboard::ports::SkillStore;

#[tokio::test]
async fn an_update_takes_the_current_manifest_and_not_the_listed_one() {
    let source = MemorySkills::new();
    source.write("pdf", "SKILL.md", "---\nname: pdf\ndescription: Forms\n---\n");
    let server = ServerSpec::local_skills(source.clone());
    let skills = pegboard::builder().server(server).build().unwrap().skills();
    let store: Arc<dyn SkillStore> = Arc::new(MemorySkills::new());
    let listed = skills.find(None, "pdf").await.unwrap();
    assert!(skills.pull(&listed, &store, false).await.unwrap());

    // Every listed file still fits, so no mismatch asks for a refresh.
    source.write("pdf", "added.md", "New");
    assert!(skills.pull(&listed, &store, false).await.unwrap());
    let mut installed = skills.installed(&store).await.unwrap();
    skills.verify(&mut installed).await;
    assert!(installed[0].changed.is_empty() && installed[0].error.is_none(), "{installed:?}");
}
