//! What `llm.decide` asks, and what it gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A question, and the answers that it may have. Their names are distinct.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Menu {
    pub question: Option<String>,
    pub choices: Vec<MenuItem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MenuItem {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meaning: Option<String>,
}

impl Menu {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.choices.iter().map(|choice| choice.name.as_str())
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.names().position(|known| known == name)
    }
}

/// An endpoint that is made for decisions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecisionApi {
    Openai,
    Systemone,
}

impl DecisionApi {
    pub const NAMES: [&str; 2] = ["openai", "systemone"];
}

/// What makes a model call a decision. The call's one message is the text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deciding {
    /// `None` asks the model in a prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<DecisionApi>,
    pub menu: Arc<Menu>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chosen {
    pub choice: String,
    #[serde(default)]
    pub probability: Option<f64>,
    #[serde(default)]
    pub probabilities: Option<BTreeMap<String, f64>>,
}

impl Chosen {
    /// `place` and `probabilities` follow the menu's order.
    pub fn new(menu: &Menu, place: usize, probabilities: Option<&[f64]>) -> Self {
        let by_name = |all: &[f64]| menu.names().map(str::to_owned).zip(all.to_vec()).collect();
        Self {
            choice: menu.choices[place].name.clone(),
            probability: probabilities.and_then(|all| all.get(place).copied()),
            probabilities: probabilities.map(by_name),
        }
    }
}
