//! The command that starts a target once it is built.

use std::path::Path;

use super::job::Made;
use super::manifest::normalized;
use super::plan::Recipe;
use super::{BuildError, tools, uv};
use crate::config::{Role, Target};
use crate::process::CommandSpec;

pub async fn command(
    recipe: &Recipe,
    target: &Target,
    made: &Made,
) -> Result<CommandSpec, BuildError> {
    let argv = match &target.run {
        Some(run) => recipe.language().command(run, &target.dir, made)?,
        None if matches!(target.role, Role::Client(_)) => {
            [made.entry()?, vec!["{server}".into()]].concat()
        }
        None => made.entry()?,
    };
    reject_broken_script(&argv, &target.dir, made)?;
    let mut path = made.path.clone();
    if uv::is_called_by(&argv) {
        path.extend(uv::provide().await?);
    }
    let mut command = tools::command(argv, &target.dir);
    let ours = made
        .env
        .iter()
        .map(|(name, value)| (name.clone(), Some(value.clone())));
    command.env.extend(ours.chain(target.env.clone()));
    Ok(tools::first_on_path(command, &path))
}

/// Only a script that the command names, since a broken neighbour may be another target's.
fn reject_broken_script(argv: &[String], dir: &Path, made: &Made) -> Result<(), BuildError> {
    for (file, line, problem) in &made.broken {
        if let Some(name) = argv
            .iter()
            .find(|word| normalized(&dir.join(word)) == *file)
        {
            return Err(BuildError::Failed {
                message: format!(
                    "{name}:{line}: {}",
                    problem.lines().last().unwrap_or_default()
                ),
                output: problem.clone(),
                place: Some((file.clone(), *line)),
            });
        }
    }
    Ok(())
}
