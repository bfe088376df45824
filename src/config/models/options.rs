//! Which block's wire, headers, `extra` and price go with a model. They are meant for one endpoint,
//! and must not follow a script to another provider.

use url::Url;

use super::prices::{self, Listing, Price, Rates};
use super::{Block, Models, Provider, Wire};
use crate::data::error::Result;

impl Models {
    /// Whether the `llm` block speaks of the endpoint at `url`.
    pub(super) fn llm_describes(&self, url: &Url) -> bool {
        let home = self.home(&self.llm).ok().and_then(|home| home.base_url);
        let given = self.base_url.as_ref().ok().and_then(Option::as_ref);
        let given = given.map(|(url, _)| url);
        let is_here = |other: &Url| other.origin() == url.origin();
        match &home {
            Some(home) => {
                is_here(home) || given.is_some_and(is_here) && Provider::at(url).is_none()
            }
            None => self.is_default_place(url),
        }
    }

    fn is_default_place(&self, url: &Url) -> bool {
        let default = self.find(None).ok().and_then(|found| found.base_url);
        default.is_some_and(|default| default == *url)
    }

    /// The wire that the user named for `url`. The flag is for the default model's endpoint.
    pub(super) fn named_wire(
        &self,
        entry: Option<&Block>,
        url: &Url,
        is_default: bool,
    ) -> Result<Option<Wire>> {
        let flag = self.wire.filter(|_| self.is_default_place(url));
        if is_default && flag.is_some() {
            return Ok(flag);
        }
        let own = entry.map_or(Ok(None), |entry| entry.wire.clone())?;
        match own.or(flag) {
            None if self.llm_describes(url) => self.llm.wire.clone(),
            named => Ok(named),
        }
    }

    /// They may hold a key, so they go only where the block's own key may. Later ones win.
    pub(super) fn headers(
        &self,
        entry: Option<&Block>,
        url: &Url,
        model: &Option<String>,
    ) -> Result<Vec<(String, String)>> {
        let mut headers = Vec::new();
        for block in [&self.llm].into_iter().chain(entry) {
            let is_homeless = self.home(block).is_ok_and(|home| home.base_url.is_none());
            let is_default = std::ptr::eq(block, &self.llm) && self.is_default_place(url);
            if self.may_send_key(block, url, model) || is_homeless && is_default {
                headers.extend(block.headers.clone()?.into_iter().flatten());
            }
        }
        Ok(headers)
    }

    /// The block's own `price` if it is for this model, else the table's.
    pub(super) fn price(
        &self,
        block: &Block,
        model: &Option<String>,
        url: &Url,
        listing: Option<&Listing>,
    ) -> Result<Option<Price>> {
        let priced = self.spelt_in(block).ok().and_then(|(_, model)| model);
        let own = match priced {
            Some(priced) if Some(&priced) != model.as_ref() => None,
            _ => block.price.clone()?,
        };
        let is_free = Provider::at(url).is_some_and(|provider| !provider.is_hosted());
        let own = own.or(is_free.then(Rates::default)).map(Price::from);
        Ok(own.or_else(|| Some(listing?.price.clone())))
    }
}

pub fn listing(provider: Option<&Provider>, model: Option<&str>) -> Option<Listing> {
    prices::listing(provider.map(|provider| provider.name), model?)
}
