"""Whitespace-separated word lists by language. A Chinese person or brand name has the form `characters:pinyin`."""

GIVEN_NAMES = {
    "en": """Amara Bruno Carmen Dmitri Elena Farid Greta Hassan Imogen Jonas Keiko Leon Marta Nikhil Odile Pavel Quentin
    Rosa Stefan Tamsin Umar Vera Wesley Ximena Yusuf Zofia Anders Bianca Callum Dalia Emeka Fiona Gideon Helga Isaac
    Jolene Kofi Lucia Mateo Nadia Oscar Priya Rafael Selma Tobias Ursula Viktor Wanda""",
    "zh": """子涵:zihan 思远:siyuan 雨桐:yutong 浩然:haoran 佳怡:jiayi 俊杰:junjie 晓燕:xiaoyan 建国:jianguo 梦琪:mengqi
    志强:zhiqiang 婉清:wanqing 文博:wenbo 丽娟:lijuan 天佑:tianyou 若曦:ruoxi 国栋:guodong 静雯:jingwen 明轩:mingxuan
    秀英:xiuying 宇航:yuhang 欣妍:xinyan 家豪:jiahao 慧敏:huimin 振华:zhenhua 诗韵:shiyun 鹏飞:pengfei 雅楠:yanan
    立新:lixin 曼婷:manting 永康:yongkang 春梅:chunmei 泽楷:zekai 海燕:haiyan 睿哲:ruizhe 美玲:meiling 德明:deming
    可馨:kexin 少锋:shaofeng 玉兰:yulan 景行:jingxing 书瑶:shuyao 伟东:weidong 安琪:anqi 承志:chengzhi 淑芬:shufen
    博涛:botao 芷晴:zhiqing 向阳:xiangyang""",
}
SURNAMES = {
    "en": """Abbott Baptiste Castillo Dunmore Eriksen Fontaine Gallagher Haddad Ibarra Jansen Kowalski Lindqvist Moreau
    Nakamura Okafor Petrov Quigley Rahman Sandoval Thackeray Ueda Varga Whitlock Yilmaz Zielinski Achterberg Bellamy
    Chaudhry Delgado Ellwood Ferreira Grimaldi Holloway Iyer Jovanovic Kessler Lombardi Mbeki Novak Oyelaran Pruitt
    Rosenthal Sorensen Tanaka Underhill Vasquez Winslow Yardley""",
    "zh": """王:wang 李:li 张:zhang 刘:liu 陈:chen 杨:yang 黄:huang 赵:zhao 吴:wu 周:zhou 徐:xu 孙:sun 马:ma 朱:zhu
    胡:hu 郭:guo 何:he 林:lin 罗:luo 郑:zheng 梁:liang 谢:xie 宋:song 唐:tang 韩:han 冯:feng 邓:deng 曹:cao 彭:peng
    曾:zeng 肖:xiao 田:tian 董:dong 潘:pan 袁:yuan 蔡:cai 蒋:jiang 余:yu 杜:du 叶:ye 程:cheng 苏:su 魏:wei 丁:ding
    任:ren 沈:shen 姚:yao 崔:cui""",
}
BRANDS = {
    "en": """Larkfield Oakline Northpine Brightmoor Cobaltbay Duneward Elmstead Fernhollow Glenrock Harborlight Ironvale
    Juniperhill Kestrelway Lumenford Maplegate Nettlecombe Orchardly Pebblebrook Quillstone Redwillow Saltmarsh
    Thornbury Umberlake Violetridge Wrenhaven Yarrowfield Ashgrove Birchmont Cinderpath Dovecliff Emberton Foxmere""",
    "zh": """青禾:qinghe 远帆:yuanfan 云杉:yunshan 澄海:chenghai 锦程:jincheng 松岚:songlan 启辰:qichen 瑞泽:ruize
    恒川:hengchuan 星野:xingye 柏舟:baizhou 南栀:nanzhi 嘉树:jiashu 沐光:muguang 鸿硕:hongshuo 长汀:changting
    知源:zhiyuan 凌越:lingyue 丰岭:fengling 墨石:moshi 晴湾:qingwan 卓朗:zhuolang 朝露:zhaolu 翠屏:cuiping
    金穗:jinsui 北辰:beichen 和煦:hexu 蓝桥:lanqiao 银浦:yinpu 拓原:tuoyuan 竹溪:zhuxi 望岳:wangyue""",
}
COMPANY_SUFFIXES = {
    "en": "Trading Systems Logistics Supplies Labs Partners Industries Group",
    "zh": "贸易 科技 物流 实业 电子 咨询 制造 集团",
}
TIME_ZONES = {
    "en": "Europe/London America/New_York America/Chicago Europe/Berlin America/Los_Angeles",
    "zh": "Asia/Shanghai",
}
MONTHS = "January February March April May June July August September October November December"
WEEKDAYS = {
    "en": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "zh": "周一 周二 周三 周四 周五 周六 周日",
}
