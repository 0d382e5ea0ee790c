use ms_profiler_io::table::{Kernel, OperatorTimes, StepTimes};
use ms_profiler_io::{ErrorKind, Nanos, Result};

use crate::file_with;

const KERNELS: &str = "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us)
7,mm,MatMul,AI_CORE,1736408883704643.212\t,53.741
7,hcom_allReduce__1_0_1,N/A,HCCL,1736408883704700.5,9
";

fn kernels(text: &str) -> Vec<Result<Kernel>> {
    Kernel::read(&file_with(text).1).unwrap().collect()
}

#[test]
fn a_resaved_table_reads_like_the_original() {
    let clean = |text: &str| kernels(text).into_iter().collect::<Result<Vec<_>>>().unwrap();
    let original = clean(KERNELS);
    assert_eq!(original[0].start, Nanos::new(1_736_408_883_704_643_212));
    assert_eq!(original.iter().map(Kernel::is_communication).collect::<Vec<_>>(), [false, true]);
    for variant in [
        format!("\u{feff}{}", KERNELS.replace('\n', "\r\n")),
        format!("Kernels, rank 0\n\n{KERNELS},,,,,\n"),
        format!("{KERNELS},,,,us,us\nTotal,,,,,62.741\n"),
        KERNELS.replace(',', ";").replace('.', ","),
        KERNELS.replace("Start Time(us)", " START_TIME (us)"),
    ] {
        assert_eq!(clean(&variant), original, "{variant}");
    }
}

#[test]
fn a_bad_row_is_named_and_the_others_are_read() {
    let rows =
        kernels(&KERNELS.replace("1736408883704643.212", "1.73641E+15").replace('\n', "\r\n"));
    assert!(rows[0].as_ref().unwrap_err().to_string().contains("line 2: expected all digits"));
    assert!(rows[1].is_ok());
    assert_eq!(
        kernels(&KERNELS[..KERNELS.len() - 9])[1].as_ref().unwrap_err().kind(),
        ErrorKind::CutOff
    );
    let error = Kernel::read(&file_with("Name,Start Time(us)\n").1).err().unwrap();
    assert!(error.to_string().ends_with("with the columns Duration(us)"), "{error}");
}

#[test]
fn stored_tables_open_and_are_written_again_unchanged() {
    let stored = include_str!("../fixtures/step_trace_time.csv");
    let (_folder, path) = file_with(stored);
    let steps: Vec<_> = StepTimes::read(&path).unwrap().map(Result::unwrap).collect();
    assert_eq!((steps[0].step, steps[0].free), (Some(3), Nanos::new(5_001)));
    StepTimes::write(&path, &steps).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), stored);

    let stored = include_str!("../fixtures/op_statistic.csv");
    let (_folder, path) = file_with(stored);
    let operators: Vec<_> = OperatorTimes::read(&path).unwrap().map(Result::unwrap).collect();
    assert_eq!(operators[1].op_type, "=1+1");
    OperatorTimes::write(&path, &operators).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), stored);
}

#[test]
fn a_damaged_archive_is_an_error_after_its_rows() {
    let mut packed = crate::gzip(KERNELS.as_bytes());
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    let rows: Vec<_> = Kernel::read(file_with(packed).1).unwrap().collect();
    assert!(matches!(rows[..], [Ok(_), Ok(_), Err(_)]), "{rows:?}");
}
