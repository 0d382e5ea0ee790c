//! When HCCL's NIC switch can work. Outside these conditions it reports success and does nothing.

use crate::backend::unsupported;
use crate::rank::name_ranks;
use crate::{Error, ErrorKind, Nic, Rank, RankTable, Result};

pub(super) struct Conditions {
    pub(super) chip: Option<String>,
    /// `HCCL_OP_RETRY_ENABLE`.
    pub(super) retry: String,
    pub(super) table: Option<RankTable>,
}

impl Conditions {
    pub(super) fn check(&self, moves: &[(Rank, Nic)]) -> Result<()> {
        const ATLAS_A3: &str = "Ascend910_93";
        if let Some(chip) = self.chip.as_ref().filter(|chip| !chip.starts_with(ATLAS_A3)) {
            return Err(unsupported(format!("HCCL switches NICs on Atlas A3 only, not on {chip}")));
        }
        if !self.retry.split(',').any(|level| level.replace(' ', "").eq_ignore_ascii_case("L2:1")) {
            return Err(unsupported("HCCL switches NICs only with L2:1 in HCCL_OP_RETRY_ENABLE"));
        }
        if moves.windows(2).any(|pair| pair[0].1 != pair[1].1) {
            let text = "HCCL cannot send the two ends of a link opposite ways; make two requests";
            return Err(Error::invalid(text));
        }
        let lacks_backup = |(rank, nic): &(Rank, Nic)| {
            let address = self.table.as_ref()?.device(*rank).and_then(|row| row.address(*nic));
            (*nic == Nic::Backup && address.is_none()).then_some(*rank)
        };
        let lacking: Vec<Rank> = moves.iter().filter_map(lacks_backup).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        let text =
            format!("the rank table has no backup_device_ip for {}", name_ranks(lacking.clone()));
        Err(Error::new(ErrorKind::Nic, text).blaming(lacking))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unmet_condition_is_named() {
        let table = br#"{"version":"1.0","server_list":[{"server_id":"a","device":[{"device_id":0,"rank_id":0}]}]}"#;
        let check = |chip: &str, retry: &str, table: Option<&[u8]>| {
            let table = table.map(|text| RankTable::parse(text).unwrap());
            let conditions = Conditions { chip: Some(chip.into()), retry: retry.into(), table };
            conditions.check(&[(Rank::new(0), Nic::Backup)]).map_err(|error| error.to_string())
        };
        assert_eq!(check("Ascend910_9391", "L1:0, L2:1", None), Ok(()));
        assert!(check("Ascend910B4", "L2:1", None).unwrap_err().contains("Atlas A3"));
        assert!(check("Ascend910_9391", "L1:1,L2:0", None).unwrap_err().contains("L2:1"));
        assert!(
            check("Ascend910_9391", "L2:1", Some(table)).unwrap_err().contains("backup_device_ip")
        );
    }
}
